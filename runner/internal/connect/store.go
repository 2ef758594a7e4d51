package connect

import (
	"context"
	"strings"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/internal/store"
	"github.com/countersign/countersign/runner/internal/store/sqlite"
)

// Store opens a deployment's store, and creates it if it is new.
func Store(ctx context.Context, d *gate.Deployment, env Env) (store.Store, error) {
	address, err := env.secret(&d.Store)
	if err != nil {
		return nil, err
	}
	if address == "" || strings.Contains(address, "://") {
		return nil, d.Store.At.Errorf("store must be the path of a file")
	}
	return sqlite.Open(ctx, d.Abs(address))
}
