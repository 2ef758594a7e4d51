package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Each call to decode reads the log again from the slot's restart point. That moves
// only to a record of the running transactions, and by itself the server writes one
// every 15 s, so an audit would cost as much as all the log of those seconds.
const (
	// rereadLimit is how far the log may grow before the feed asks for such a record.
	rereadLimit = 512 << 10
	// restartPause is the least time between two requests, each of which syncs a few files.
	restartPause = 250 * time.Millisecond
)

// Making a slot writes that record first, and is the only way to get one for a role
// with just REPLICATION. The slot is not wanted, so it waits for no open transaction,
// and is not made unless it leaves two free for others.
const (
	restartSettings = "SET LOCAL lock_timeout = '1ms'; SET LOCAL statement_timeout = '100ms'"
	restartSQL      = `SELECT pg_drop_replication_slot((pg_create_logical_replication_slot($1, 'test_decoding', true)).slot_name)
		WHERE (SELECT count(*) FROM pg_replication_slots) + 3 <= current_setting('max_replication_slots')::int`
)

// A restartPoint is where the log stood, and when, at the last request.
type restartPoint struct {
	position int64
	at       time.Time
}

// moveRestartPoint only saves time, so its failure is no error. It must not use the
// feed's own session, since any error there drops the session's temporary slots.
func (f *feed) moveRestartPoint(ctx context.Context, position int64) {
	if f.restart.position == 0 {
		f.restart.position = position
	}
	if position-f.restart.position < rereadLimit || time.Since(f.restart.at) < restartPause {
		return
	}
	_ = f.transact(ctx, pgx.ReadCommitted, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, restartSettings)
		if err == nil {
			_, err = conn.Exec(ctx, restartSQL, f.slot+"_restart")
		}
		return err
	})
	f.restart = restartPoint{position, time.Now()}
}
