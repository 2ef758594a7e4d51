package pgtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/testenv"
)

// Pooled starts a PgBouncer in front of one database for the length of a test,
// and returns a role's address of it. Each setting is name=value.
func (s *Server) Pooled(t testing.TB, role, password, database string, settings ...string) string {
	t.Helper()
	program := testenv.Program(t, "pgbouncer", "/usr/sbin/pgbouncer")
	port, err := freePort()
	require.NoError(t, err)
	base := filepath.Join(s.dir, fmt.Sprint("pgbouncer", port))
	config := fmt.Sprintf(`[databases]
%s = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_file = %s.users
logfile = %[4]s.log
%s
`, database, s.Port, port, base, strings.Join(settings, "\n"))
	require.NoError(t, os.WriteFile(base+".ini", []byte(config), 0o600))
	require.NoError(t, os.WriteFile(base+".users", fmt.Appendf(nil, "%q %q\n", role, password), 0o600))
	owner, err := handOver(base+".ini", base+".users")
	require.NoError(t, err)

	process := exec.Command(program, base+".ini")
	owner.adopt(process, syscall.SIGKILL)
	require.NoError(t, process.Start())
	t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait() // it was killed
		if t.Failed() {
			log, _ := os.ReadFile(base + ".log")
			t.Logf("PgBouncer's log:\n%s", log)
		}
	})
	address := fmt.Sprint("127.0.0.1:", port)
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}, time.Minute, 10*time.Millisecond, "PgBouncer does not listen")
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", role, password, address, database)
}
