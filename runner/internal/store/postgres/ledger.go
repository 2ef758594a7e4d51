package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/countersign/countersign/runner/internal/ledger"
)

const ledgerTable = `CREATE TABLE ledger (number bigint PRIMARY KEY, leaf bytea NOT NULL, hashes bytea NOT NULL)`

func treeIn(ctx context.Context, db session) (ledger.Tree, error) {
	tree := ledger.Tree{Hashes: func(number int64) (hashes []byte, err error) {
		err = db.QueryRow(ctx, `SELECT (SELECT hashes FROM ledger WHERE number = $1)`, number).Scan(&hashes)
		return hashes, err
	}}
	err := db.QueryRow(ctx, `SELECT coalesce(max(number) + 1, 0) FROM ledger`).Scan(&tree.Size)
	return tree, err
}

// enter adds an entry, if there is one. The transaction must have its turn, from take.
func enter(ctx context.Context, tx pgx.Tx, entry *ledger.Entry) error {
	if entry == nil {
		return nil
	}
	tree, err := treeIn(ctx, tx)
	if err != nil {
		return err
	}
	row, err := tree.Next(entry.Encode())
	if err == nil {
		_, err = tx.Exec(ctx, `INSERT INTO ledger VALUES ($1, $2, $3)`, row.Number, row.Leaf, row.Hashes)
	}
	return err
}

// enterEarlierRuns begins the ledger with what the store already holds, run by run.
func enterEarlierRuns(ctx context.Context, tx pgx.Tx) error {
	rows, _ := tx.Query(ctx, `SELECT id FROM runs ORDER BY number`)
	runs, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	var tree ledger.Builder
	var entered [][]any
	for _, run := range runs {
		var line []byte
		rows, _ := tx.Query(ctx, `SELECT text FROM lines WHERE run = $1 ORDER BY seq`, run)
		_, err := pgx.ForEachRow(rows, []any{&line}, func() error {
			if row, ok := tree.Migrate(run, line); ok {
				entered = append(entered, []any{row.Number, row.Leaf, row.Hashes})
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	_, err = tx.CopyFrom(ctx, pgx.Identifier{"ledger"}, []string{"number", "leaf", "hashes"}, pgx.CopyFromRows(entered))
	return err
}

// Checkpoint implements store.Store.
func (s *Store) Checkpoint(ctx context.Context) (c ledger.Checkpoint, err error) {
	err = s.persist(ctx, func(ctx context.Context, _ bool) error {
		tree, err := treeIn(ctx, s.pool)
		if err == nil {
			c, err = tree.Checkpoint()
		}
		return err
	})
	return c, err
}

// Leaves implements store.Store.
func (s *Store) Leaves(ctx context.Context, from, to int64) (leaves [][]byte, err error) {
	err = s.persist(ctx, func(ctx context.Context, _ bool) error {
		rows, _ := s.pool.Query(ctx, `SELECT leaf FROM ledger WHERE number >= $1 AND number < $2 ORDER BY number`, from, to)
		leaves, err = pgx.CollectRows(rows, pgx.RowTo[[]byte])
		return err
	})
	return leaves, err
}
