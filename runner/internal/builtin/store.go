package builtin

import (
	"context"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/store/postgres"
	"github.com/countersign/countersign/runner/internal/store/sqlite"
)

// Store opens a deployment's store, and creates it if it is new.
func Store(ctx context.Context, d *gate.Deployment, env Env) (store.Store, error) {
	address, err := env.secret(&d.Store)
	if err != nil {
		return nil, err
	}
	switch scheme, _, isURL := strings.Cut(address, "://"); {
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		return postgres.Open(ctx, address)
	case address == "" || isURL || strings.Contains(address, "host=") || strings.Contains(address, "dbname="):
		// Taking such an address for a file would quietly give this machine a store of its own.
		return nil, d.Store.At.Errorf("store must be the path of a file, or an address that begins with postgres://")
	}
	return sqlite.Open(ctx, d.Abs(address))
}
