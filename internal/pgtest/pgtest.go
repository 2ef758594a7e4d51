// Package pgtest starts a private PostgreSQL server on loopback for a test.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/internal/testenv"
)

// A Server takes about a second to start, so subtests should share one and each
// take a database.
type Server struct {
	Port int
	// Password is that of the superuser, postgres.
	Password string

	bin, dir  string
	settings  []string
	owner     serverUser
	process   *exec.Cmd
	exited    chan struct{}
	databases atomic.Int64
}

// Start launches a server for the length of a test. Under -short it skips the test.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	testenv.Program(t, initdbPaths()...)
	s, err := Launch(settings...)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// initdbPaths includes Debian's, which are not on the PATH, newest first.
func initdbPaths() []string {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	slices.Reverse(installed)
	return append([]string{"initdb"}, installed...)
}

// Launch starts a server with logical decoding on and fsync off. Each setting is
// name=value, and overrides those. The caller must close it.
func Launch(settings ...string) (_ *Server, err error) {
	s := &Server{Password: rand.Text(), settings: settings}
	for _, name := range initdbPaths() {
		if path, err := exec.LookPath(name); err == nil && s.bin == "" {
			path, _ = filepath.EvalSymlinks(path)
			s.bin = filepath.Dir(path)
		}
	}
	if s.bin == "" {
		return nil, errors.New("initdb is missing; install PostgreSQL")
	}
	// Not a test's own folder, whose parent the server's user could not enter.
	if s.dir, err = os.MkdirTemp("", "pgtest"); err != nil {
		return nil, err
	}
	if err := s.initialise(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) initialise() (err error) {
	passwordFile := filepath.Join(s.dir, "password")
	if err := os.WriteFile(passwordFile, []byte(s.Password), 0o600); err != nil {
		return err
	}
	if s.owner, err = handOver(s.dir, passwordFile); err != nil {
		return err
	}
	output, err := s.command("initdb", "--pgdata=data", "--username=postgres", "--pwfile=password", "--auth=md5",
		"--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	if err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	// Another process may take the port between our look and the server's bind.
	for range 3 {
		if s.Port, err = freePort(); err != nil {
			return err
		}
		if err = s.launch(); err == nil {
			break
		}
	}
	return err
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// Close stops the server and deletes its files.
func (s *Server) Close() {
	s.Stop()
	_ = os.RemoveAll(s.dir)
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.Env = s.dir, []string{"LC_ALL=C", "PATH=" + os.Getenv("PATH")}
	s.owner.adopt(cmd, syscall.SIGQUIT)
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
