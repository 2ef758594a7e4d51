package sqlite

import (
	"cmp"
	"context"

	"github.com/countersign/countersign/internal/itemkey"
	"github.com/countersign/countersign/runner/internal/store"
)

// These take claimColumns first.
const (
	insertClaim = `INSERT INTO claims (scope, bucket, appearance, key, run, digest) VALUES (?, ?, ?, ?, ?, ?)`
	isOwnClaim  = `scope = ? AND bucket = ? AND appearance = ? AND key = ? AND run = ?`
)

func claimColumns(c store.Claim) []any {
	return []any{c.Scope, itemkey.Bucket(c.Key), itemkey.Appearance(c.Key), c.Key}
}

const selectClaims = `SELECT scope, key, digest, run FROM `

func claimFields(c *store.Claim) []any {
	return []any{&c.Scope, &c.Key, &c.Values, &c.Run}
}

// Conflicts implements store.Store.
func (s *Store) Conflicts(ctx context.Context, nonce string, claims []store.Claim) (conflict *store.Conflict, err error) {
	err = s.locked(func() error { conflict, err = s.conflicts(ctx, store.Run{Nonce: nonce}, claims); return err })
	return conflict, err
}

func (s *Store) conflicts(ctx context.Context, run store.Run, claims []store.Claim) (*store.Conflict, error) {
	const query = selectClaims + `claims WHERE scope = ? AND bucket = ? AND appearance = ? AND (key = ? OR run <> ?) ORDER BY key`
	conflict := &store.Conflict{}
	var held store.Claim
	for _, c := range claims {
		err := s.query(ctx, query, append(claimColumns(c), run.ID), claimFields(&held), func() { conflict.Held = append(conflict.Held, held) })
		if err != nil {
			return nil, err
		}
	}
	return conflict, s.query(ctx, `SELECT id FROM runs WHERE nonce = ?`, []any{run.Nonce}, []any{&conflict.UsedBy}, func() {})
}

// Alike implements store.Store.
func (s *Store) Alike(ctx context.Context, claims []store.Claim) (found []store.Resemblance, err error) {
	const query = selectClaims + `claims WHERE scope = ? AND bucket = ? AND appearance <> ?`
	var held store.Claim
	for _, c := range claims {
		err := s.locked(func() error {
			return s.query(ctx, query, []any{c.Scope, itemkey.Bucket(c.Key), itemkey.Appearance(c.Key)}, claimFields(&held), func() {
				if itemkey.Alike(c.Key, held.Key) {
					found = append(found, store.Resemblance{Key: c.Key, Held: held})
				}
			})
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// indexClaims moves the claims of schema version 1 to the table of version 2.
func (s *Store) indexClaims(ctx context.Context) error {
	var c store.Claim
	var failed error
	err := s.query(ctx, selectClaims+`unindexed_claims`, nil, claimFields(&c), func() {
		if failed == nil {
			failed = s.exec(ctx, insertClaim, append(claimColumns(c), c.Run, c.Values)...)
		}
	})
	if err := cmp.Or(err, failed); err != nil {
		return err
	}
	return s.exec(ctx, `DROP TABLE unindexed_claims`)
}
