package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/countersign/countersign/internal/itemkey"
	"github.com/countersign/countersign/runner/internal/store"
)

// digestKeys digests each scope with a form of its key, which may be longer than an index entry.
func digestKeys(claims []store.Claim, form func(key string) string) [][]byte {
	digests := make([][]byte, len(claims))
	for i, c := range claims {
		sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(c.Scope), c.Scope, form(c.Key)))
		digests[i] = sum[:]
	}
	return digests
}

func claimIDs(claims []store.Claim) [][]byte {
	return digestKeys(claims, func(key string) string { return key })
}

func buckets(claims []store.Claim) [][]byte { return digestKeys(claims, itemkey.Bucket) }

func appearances(claims []store.Claim) [][]byte { return digestKeys(claims, itemkey.Appearance) }

// Conflicts implements store.Store.
func (s *Store) Conflicts(ctx context.Context, nonce string, claims []store.Claim) (conflict *store.Conflict, err error) {
	err = s.persist(ctx, func(ctx context.Context, _ bool) error {
		conflict, err = conflicts(ctx, s.pool, store.Run{Nonce: nonce}, claims)
		return err
	})
	return conflict, err
}

func conflicts(ctx context.Context, db session, run store.Run, claims []store.Claim) (*store.Conflict, error) {
	conflict := &store.Conflict{}
	rows, _ := db.Query(ctx, `SELECT scope, key, digest, run
		FROM unnest($1::bytea[], $2::bytea[], $3::bytea[]) WITH ORDINALITY AS wanted (bucket, appearance, id, place)
		JOIN claims USING (bucket, appearance) WHERE claims.id = wanted.id OR run <> $4 ORDER BY place, key COLLATE "C"`,
		buckets(claims), appearances(claims), claimIDs(claims), run.ID)
	var err error
	if conflict.Held, err = pgx.AppendRows(conflict.Held, rows, pgx.RowToStructByPos[store.Claim]); err != nil {
		return nil, err
	}
	return conflict, db.QueryRow(ctx, `SELECT coalesce(min(id), '') FROM runs WHERE nonce = $1`, run.Nonce).Scan(&conflict.UsedBy)
}

// Alike implements store.Store.
func (s *Store) Alike(ctx context.Context, claims []store.Claim) (found []store.Resemblance, err error) {
	err = s.persist(ctx, func(ctx context.Context, _ bool) error {
		found = nil
		rows, _ := s.pool.Query(ctx, `SELECT place, scope, key, digest, run
			FROM unnest($1::bytea[], $2::bytea[]) WITH ORDINALITY AS wanted (bucket, appearance, place)
			JOIN claims USING (bucket) WHERE claims.appearance <> wanted.appearance ORDER BY place, key COLLATE "C"`,
			buckets(claims), appearances(claims))
		var place int
		var held store.Claim
		_, err := pgx.ForEachRow(rows, []any{&place, &held.Scope, &held.Key, &held.Values, &held.Run}, func() error {
			if key := claims[place-1].Key; itemkey.Alike(key, held.Key) {
				found = append(found, store.Resemblance{Key: key, Held: held})
			}
			return nil
		})
		return err
	})
	return found, err
}

// indexClaims fills the columns that schema version 2 adds. They are required
// from then on, so a process of version 1 that is still running can claim nothing.
func indexClaims(ctx context.Context, tx pgx.Tx) error {
	for after := []byte{}; ; {
		rows, _ := tx.Query(ctx, `SELECT scope, key FROM claims WHERE id > $1 ORDER BY id LIMIT 10000`, after)
		page, err := pgx.CollectRows(rows, pgx.RowToStructByNameLax[store.Claim])
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		ids := claimIDs(page)
		last := ids[len(ids)-1]
		_, err = tx.Exec(ctx, `UPDATE claims SET bucket = c.bucket, appearance = c.appearance
			FROM unnest($1::bytea[], $2::bytea[], $3::bytea[]) AS c (id, bucket, appearance)
			WHERE claims.id = c.id AND claims.id > $4 AND claims.id <= $5`, ids, buckets(page), appearances(page), after, last)
		if err != nil {
			return err
		}
		after = last
	}
	_, err := tx.Exec(ctx, `ALTER TABLE claims ALTER bucket SET NOT NULL, ALTER appearance SET NOT NULL;
		CREATE INDEX ON claims (bucket, appearance)`)
	return err
}
