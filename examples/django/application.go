package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/countersign/countersign/internal/pgtest"
)

// python is the interpreter that Debian's packages are installed for.
const python = "/usr/bin/python3"

const database = "payables"

var (
	//go:embed payables/*.py
	sources embed.FS
	//go:embed grants.sql
	grants string
)

// An application is the Django project in payables/, on a private PostgreSQL.
type application struct {
	dir      string
	postgres *pgtest.Server
	server   *process
	// token is Countersign's in the application, and password that of the oracle's role.
	token, password string
}

// startApplication keeps the application's code and logs in dir.
func startApplication(ctx context.Context, dir string) (*application, error) {
	a := &application{dir: dir, token: rand.Text(), password: rand.Text()}
	if err := a.start(ctx); err != nil {
		a.stop()
		return nil, err
	}
	return a, nil
}

func (a *application) start(ctx context.Context) (err error) {
	if err := os.CopyFS(a.dir, sources); err != nil {
		return err
	}
	if a.postgres, err = pgtest.Launch(); err != nil {
		return err
	}
	if err := a.sql(ctx, "postgres", "CREATE DATABASE "+database); err != nil {
		return err
	}
	if a.server, err = a.launch("serve"); err != nil {
		return fmt.Errorf("%w\nIt needs the packages in scripts/packages/django.txt", err)
	}
	return a.sql(ctx, database, fmt.Sprintf("CREATE ROLE auditor LOGIN REPLICATION PASSWORD '%s'; %s", a.password, grants))
}

func (a *application) stop() {
	if a.server != nil {
		_, _ = a.server.stop() // its database goes too
	}
	if a.postgres != nil {
		a.postgres.Close()
	}
}

func (a *application) sql(ctx context.Context, database, statements string) error {
	conn, err := pgx.Connect(ctx, a.postgres.URL(database))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statements)
	return err
}

// getenv gives the secrets that deployment.yaml refers to.
func (a *application) getenv(name string) string {
	return map[string]string{"PAYABLES_TOKEN": a.token, "PAYABLES_DATABASE": a.postgres.URLAs("auditor", a.password, database)}[name]
}

// amongColleagues calls do while the colleagues work, and returns their commits a second.
func (a *application) amongColleagues(do func()) (rate float64, err error) {
	colleagues, err := a.launch("colleagues")
	if err != nil {
		return 0, err
	}
	defer func() {
		said, failure := colleagues.stop()
		if err = failure; err == nil {
			var commits, seconds float64
			_, err = fmt.Sscan(said, &commits, &seconds)
			rate = commits / seconds
		}
	}()
	do()
	return 0, nil
}

// A process is one command of the application. It ends with its standard input, and so with this program.
type process struct {
	cmd    *exec.Cmd
	input  io.Closer
	output *bufio.Reader
	log    string
	// greeting is its first line, which it prints once it is ready.
	greeting string
}

func (a *application) launch(command string) (_ *process, err error) {
	p := &process{cmd: exec.Command(python, "-m", "payables", command), log: filepath.Join(a.dir, command+".log")}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.cmd.Dir, p.cmd.Stderr = a.dir, log
	p.cmd.Env = []string{
		"PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", a.postgres.Port), "PGUSER=postgres", "PGPASSWORD=" + a.postgres.Password,
		"PGDATABASE=" + database, "PAYABLES_TOKEN=" + a.token,
	}
	if p.input, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	p.output = bufio.NewReader(output)
	greeting, err := p.output.ReadString('\n')
	if err != nil {
		_, failure := p.stop()
		return nil, errors.Join(failure, err)
	}
	p.greeting = strings.TrimSpace(greeting)
	return p, nil
}

// stop returns the rest of what the process printed.
func (p *process) stop() (string, error) {
	p.input.Close()
	said, err := io.ReadAll(p.output)
	if err = errors.Join(err, p.cmd.Wait()); err != nil {
		log, _ := os.ReadFile(p.log)
		return "", fmt.Errorf("%s: %w\n%s", p.cmd, err, log)
	}
	return string(said), nil
}
