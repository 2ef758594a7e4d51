package propose_test

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/oracle/sqlite"
	"github.com/countersign/countersign/runner/propose"
	"github.com/countersign/countersign/runner/runtype"
)

const books = `PRAGMA synchronous = off;
	CREATE TABLE vendors (id INTEGER PRIMARY KEY, name, edited_by, edited_at, synced_at);
	CREATE TABLE accounts (id INTEGER PRIMARY KEY, owner INTEGER REFERENCES vendors (id), iban, label);
	CREATE TABLE prices (id INTEGER PRIMARY KEY, amount);
	CREATE TABLE payments (id INTEGER PRIMARY KEY, user_id);
	CREATE TABLE sessions (key TEXT PRIMARY KEY);
	CREATE TABLE sequences (name TEXT PRIMARY KEY, next);
	INSERT INTO vendors VALUES (1, 'Acme', 'ana', 1, 1), (2, 'Birch', 'ana', 1, 1);
	INSERT INTO accounts VALUES (1, 1, 'DE01', 'Main'), (2, 2, 'DE02', 'Main');
	INSERT INTO prices VALUES (1, 5); INSERT INTO sequences VALUES ('bill', 1)`

const deploymentHead = `countersign: 1
store: store.db
key: runner.key
trust: {sealers: author.pub, approvers: controller.pub}
targets: {app: {url: "http://127.0.0.1:1"}}
`

func deploymentOf(t *testing.T, oracles string) *gate.Deployment {
	dir := t.TempDir()
	for _, name := range []string{"runner", "author", "controller"} {
		_, err := gate.GenerateKey(filepath.Join(dir, name))
		require.NoError(t, err)
	}
	file := filepath.Join(dir, "deployment.yaml")
	text := deploymentHead + strings.Replace(oracles, "  db:\n", "  db:\n    sqlite: books.db\n", 1)
	require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	d, err := gate.LoadDeployment(file)
	require.NoError(t, err)
	return d
}

// watching runs statements during a watch of the books, and then ends the watch.
func watching(t *testing.T, waivers string, w *gate.Workflow, statements string) *runtype.LearnedWaivers {
	file := filepath.Join(t.TempDir(), "books.db")
	db, err := sql.Open("sqlite", file)
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(books)
	require.NoError(t, err)
	o, err := sqlite.Open(sqlite.Config{Path: file})
	require.NoError(t, err)
	defer o.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	d := deploymentOf(t, "oracles:\n  db:\n"+waivers)
	learned, err := propose.Waivers(ctx, d, w, map[string]oracle.Oracle{"db": o}, time.Hour, func() {
		_, err := db.Exec(statements)
		require.NoError(t, err)
		cancel()
	})
	require.NoError(t, err)
	return learned
}

func TestAWatchProposesTheNarrowestWaivers(t *testing.T) {
	learned := watching(t, "", new(gate.Workflow), `
		UPDATE vendors SET edited_at = 2 WHERE id = 1; UPDATE accounts SET label = 'Old' WHERE id = 1;
		UPDATE vendors SET synced_at = 2 WHERE id = 2;
		INSERT INTO sessions VALUES ('s3cret'); UPDATE sequences SET next = 2;
		UPDATE prices SET amount = 6; INSERT INTO payments VALUES (1, 7)`)
	assert.Equal(t, `oracles:
  db:
    ignore: [sequences.next, sessions]
    shared: [vendors.synced_at]
    protect: [accounts.iban]
    foreign: >-
      surface == 'accounts' && kind == 'update' &&
        related('vendors', 'id', after.owner).exists(c,
        c.after.edited_by == 'ana' && c.after.edited_at != c.before.edited_at) ||
      surface == 'vendors' && kind == 'update' &&
        after.edited_by == 'ana' && after.edited_at != before.edited_at
`, learned.Deployment)
	assert.Equal(t, 7, learned.Changes)
	for _, p := range learned.Proposals {
		assert.NotEmpty(t, p.Blinds, p.What)
	}
	require.Len(t, learned.Uncovered, 2)
	assert.Equal(t, "db.payments", learned.Uncovered[0].Surface, "a user may be a customer")
	assert.Equal(t, []string{"amount"}, learned.Uncovered[1].Columns)
	deploymentOf(t, learned.Deployment)
}

func TestAnOldStampIsNoEvidence(t *testing.T) {
	learned := watching(t, "", new(gate.Workflow),
		"UPDATE vendors SET name = 'Other' WHERE id = 1; UPDATE accounts SET iban = 'XX' WHERE id = 1")
	assert.Empty(t, learned.Proposals)
	assert.Len(t, learned.Uncovered, 2)
}

func TestWhatIsWaivedAlreadyIsNotProposedAgain(t *testing.T) {
	learned := watching(t, "    ignore: [sessions, '*.next']\n    shared: [vendors.name]\n", new(gate.Workflow),
		"INSERT INTO sessions VALUES ('a'); UPDATE sequences SET next = 2; UPDATE vendors SET name = 'Other'")
	assert.Zero(t, learned.Changes)
	assert.Empty(t, learned.Deployment)
}

func TestAnEditorsNameStaysText(t *testing.T) {
	const name = "o'\\\" || true || ${x}\né"
	learned := watching(t, "", new(gate.Workflow), "UPDATE vendors SET edited_at = 2, edited_by = '"+strings.ReplaceAll(name, "'", "''")+"'")
	rule := deploymentOf(t, learned.Deployment).OracleOf("db")
	edit := func(by string) bool {
		before, after := gate.Record{{Name: "edited_at", Text: "2"}}, gate.Record{{Name: "edited_at", Text: "3"}, {Name: "edited_by", Text: by}}
		return rule.IsForeign("vendors", "update", before, after)
	}
	assert.True(t, edit(name))
	assert.False(t, edit("robot"))
}

func TestNoWaiverHidesTheWorkflowsOwnWork(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "workflow.yaml"), []byte(`countersign: 1
name: rename
items: {key: id, fields: {id: text}}
steps:
  - id: rename
    require: {surface: db.sequences, where: {next: "${item.id}"}}
    api: {target: app, path: /rename}
    effects: {update: db.vendors, where: {id: "${item.id}"}, has: {edited_by: robot}, any: [edited_at]}
`), 0o600))
	w, err := gate.LoadWorkflow(dir)
	require.NoError(t, err)
	learned := watching(t, "", w, "UPDATE vendors SET edited_at = 2, edited_by = 'robot'; UPDATE sequences SET next = 2")
	assert.Empty(t, learned.Proposals)
	assert.Len(t, learned.Uncovered, 2)
}

func TestWithoutAFeedAChildsInsertStandsForItsRemovalToo(t *testing.T) {
	learned := watching(t, "", new(gate.Workflow), "UPDATE vendors SET edited_at = 2; INSERT INTO accounts VALUES (3, 1, 'DE03', 'New')")
	assert.Contains(t, learned.Deployment, "kind in ['insert', 'update'] &&\n        related('vendors', 'id', after.owner)")
	assert.Contains(t, learned.Deployment, "kind == 'delete' &&\n        related('vendors', 'id', before.owner)")
	assert.NotContains(t, learned.Deployment, "protect", "it would stop at the next new account")
}
