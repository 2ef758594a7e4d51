// Package pgtest starts a private PostgreSQL server on loopback for a test.
package pgtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/need"
)

// A Server lives until its test ends. It takes about a second to start, so
// subtests should share one and each take a database.
type Server struct {
	Port int
	// Password is that of the superuser, postgres.
	Password string

	bin, dir  string
	settings  []string
	owner     account
	process   *exec.Cmd
	exited    chan struct{}
	databases atomic.Int64
}

// Start starts a server with logical decoding on and fsync off. Each setting is
// name=value, and overrides those. Under -short it skips the test.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	slices.Reverse(installed)
	initdb, err := filepath.EvalSymlinks(need.Program(t, append([]string{"initdb"}, installed...)...))
	require.NoError(t, err)

	// Not t.TempDir, whose parent the server's account could not enter.
	dir, err := os.MkdirTemp("", "pgtest")
	require.NoError(t, err)
	s := &Server{Password: rand.Text(), bin: filepath.Dir(initdb), dir: dir, settings: settings}
	t.Cleanup(func() {
		s.Stop()
		os.RemoveAll(dir)
	})
	passwordFile := filepath.Join(dir, "password")
	require.NoError(t, os.WriteFile(passwordFile, []byte(s.Password), 0o600))
	s.owner, err = handOver(dir, passwordFile)
	require.NoError(t, err)
	output, err := s.command("initdb", "--pgdata=data", "--username=postgres", "--pwfile=password", "--auth=md5",
		"--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	require.NoError(t, err, "%s", output)

	// Another process may take the port between our look and the server's bind.
	for range 3 {
		s.Port = freePort(t)
		if err = s.launch(); err == nil {
			break
		}
	}
	require.NoError(t, err)
	return s
}

func freePort(t testing.TB) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.Env = s.dir, []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH")}
	s.owner.adopt(cmd)
	return cmd
}

func (s *Server) launch() error {
	args := []string{"-D", "data", "-p", strconv.Itoa(s.Port)}
	for _, setting := range append([]string{"listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off",
		"wal_level=logical", "max_connections=200"}, s.settings...) {
		args = append(args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	process, exited := s.command("postgres", args...), make(chan struct{})
	process.Stderr = log
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // its log says more than its status
		close(exited)
	}()

	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		conn, err := pgx.Connect(ctx, s.URL("postgres"))
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-ctx.Done():
		}
		s.Stop()
		output, _ := os.ReadFile(log.Name())
		return fmt.Errorf("start PostgreSQL: %w\n%s", err, output)
	}
}

// Stop ends the server at once, as a crash would: it recovers when restarted.
func (s *Server) Stop() {
	if s.process != nil {
		quit(s.process.Process)
		<-s.exited
		s.process = nil
	}
}

// Restart stops the server if it is running, and starts it on the same port.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Stop()
	require.NoError(t, s.launch())
}

// URL returns the superuser's address of a database.
func (s *Server) URL(database string) string { return s.URLAs("postgres", s.Password, database) }

// URLAs returns a role's address of a database.
func (s *Server) URLAs(role, password, database string) string {
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%d/%s?sslmode=disable", role, password, s.Port, database)
}

// NewDatabase creates an empty database and returns its name.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	s.Exec(t, "postgres", "CREATE DATABASE "+name)
	return name
}

// Exec runs statements as the superuser, on a connection of their own.
func (s *Server) Exec(t testing.TB, database, statements string, args ...any) {
	t.Helper()
	conn, err := pgx.Connect(context.Background(), s.URL(database))
	require.NoError(t, err)
	defer conn.Close(context.Background())
	_, err = conn.Exec(context.Background(), statements, args...)
	require.NoError(t, err)
}

// Connect returns a superuser's connection that lasts until the test ends.
func (s *Server) Connect(t testing.TB, database string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), s.URL(database))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}
