//go:build linux

package main

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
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

// prepared names the database of which each company is a copy.
const prepared = "prepared"

// An erp is a private Tryton on a private PostgreSQL.
type erp struct {
	dir      string
	postgres *pgtest.Server
	tryton   *daemon
	// password is that of the Tryton users, and auditorPassword that of the oracle's role.
	password, auditorPassword string
}

// startERP keeps Tryton's own files in dir.
func startERP(ctx context.Context, dir string, progress io.Writer) (*erp, error) {
	e := &erp{dir: dir, password: rand.Text(), auditorPassword: rand.Text()}
	if err := e.start(ctx, progress); err != nil {
		e.stop()
		return nil, err
	}
	return e, nil
}

func (e *erp) start(ctx context.Context, progress io.Writer) error {
	if _, err := exec.LookPath("trytond"); err != nil {
		return errors.New("trytond is missing; install the packages in scripts/packages/tryton.txt")
	}
	var err error
	if e.postgres, err = pgtest.Launch(); err != nil {
		return err
	}
	address, err := freeAddress()
	if err != nil {
		return err
	}
	// Tryton gives up on a locked table after retry tries, and two users post here.
	config := fmt.Sprintf("[database]\nuri = postgresql://postgres:%s@127.0.0.1:%d/\npath = %s\nretry = 50\n[web]\nlisten = %s\n[password]\npasslib = %s\n",
		e.postgres.Password, e.postgres.Port, e.dir, address, e.path("passlib.conf"))
	if err := errors.Join(
		os.MkdirAll(e.dir, 0o700),
		os.WriteFile(e.path("trytond.conf"), []byte(config), 0o600),
		os.WriteFile(e.path("passlib.conf"), []byte("[passlib]\nschemes = pbkdf2_sha512\n"), 0o600),
	); err != nil {
		return err
	}
	if err := e.prepare(ctx, progress); err != nil {
		return err
	}
	if err := e.admit(ctx); err != nil {
		return err
	}
	e.tryton, err = startDaemon(ctx, exec.Command("trytond", "-c", e.path("trytond.conf")), address, e.path("log"))
	return err
}

func (e *erp) stop() {
	e.tryton.stop()
	if e.postgres != nil {
		e.postgres.Close()
	}
}

func (e *erp) path(name string) string { return filepath.Join(e.dir, name) }

// prepare makes the prepared database. Setting Tryton up is slow, so a dump of the
// result is kept for as long as the script and the packages stay the same.
func (e *erp) prepare(ctx context.Context, progress io.Writer) error {
	if err := e.sql(ctx, "postgres", "CREATE DATABASE "+prepared); err != nil {
		return err
	}
	versions, err := output(exec.CommandContext(ctx, "dpkg-query", "--show", "tryton*", "postgresql*"))
	if err != nil {
		return err
	}
	built := false
	dump, err := cached(fmt.Sprintf("tryton-%.8x.sql", sha256.Sum256([]byte(versions+companyScript))), func(path string) error {
		fmt.Fprintln(progress, "Setting up Tryton's database. Later runs reuse it.")
		built = true
		return e.build(ctx, path)
	})
	if err != nil || built {
		return err
	}
	_, err = output(e.client(ctx, "psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--single-transaction", "--file="+dump))
	return err
}

func (e *erp) build(ctx context.Context, dump string) error {
	if err := os.WriteFile(e.path("admin"), []byte(rand.Text()), 0o600); err != nil {
		return err
	}
	activate := exec.CommandContext(ctx, "trytond-admin", "-c", e.path("trytond.conf"), "-d", prepared, "--email", "admin@harbourworks.example",
		"--activate-dependencies", "-u", "account_invoice", "account_payment", "purchase")
	activate.Env = append(os.Environ(), "TRYTONPASSFILE="+e.path("admin"))
	fill := exec.CommandContext(ctx, "/usr/bin/python3", "-", e.path("trytond.conf"), prepared)
	fill.Stdin = strings.NewReader(companyScript)
	for _, cmd := range []*exec.Cmd{activate, fill, e.client(ctx, "pg_dump", "--file="+dump)} {
		if _, err := output(cmd); err != nil {
			return err
		}
	}
	return nil
}

// client runs one of PostgreSQL's programs on the prepared database.
func (e *erp) client(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, append(args, fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s", e.postgres.Port, prepared))...)
	cmd.Env = append(os.Environ(), "PGPASSWORD="+e.postgres.Password, "PGCLIENTENCODING=UTF8")
	return cmd
}

// admit gives the users their password, and creates the oracle's role.
func (e *erp) admit(ctx context.Context) error {
	// Basic authentication hashes on every call, and a random password needs no stretching.
	const rounds = 1000
	salt := []byte(rand.Text())
	key, err := pbkdf2.Key(sha512.New, e.password, salt, rounds, sha512.Size)
	if err != nil {
		return err
	}
	encode := func(b []byte) string { return strings.ReplaceAll(base64.RawStdEncoding.EncodeToString(b), "+", ".") }
	return e.sql(ctx, prepared, fmt.Sprintf(`
		UPDATE res_user SET password_hash = '$pbkdf2-sha512$%d$%s$%s' WHERE login IN ('countersign', 'clerk');
		CREATE ROLE auditor LOGIN REPLICATION PASSWORD '%s';
		%s ANALYZE;`, rounds, encode(salt), encode(key), e.auditorPassword, grants))
}

// newCompany makes a fresh copy of the prepared database.
func (e *erp) newCompany(ctx context.Context, database string) error {
	return e.sql(ctx, "postgres", "CREATE DATABASE "+database+" TEMPLATE "+prepared)
}

func (e *erp) sql(ctx context.Context, database, statements string) error {
	conn, err := pgx.Connect(ctx, e.postgres.URL(database))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statements)
	return err
}

// secrets returns the environment that deployment.yaml refers to.
func (e *erp) secrets(database string) map[string]string {
	return map[string]string{"TRYTON_PASSWORD": e.password, "TRYTON_DATABASE": e.postgres.URLAs("auditor", e.auditorPassword, database)}
}
