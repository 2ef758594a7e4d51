package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	defaultSilence = 10 * time.Second
	// busyFactor is how many silences a running query may take to send anything.
	// It needs a limit, because a process frozen in mid-query shows as running too.
	busyFactor = 30
	// shortWait bounds Close, and a call to a server that has already gone silent.
	shortWait = time.Second
)

var errSilent = errors.New("the server has stopped answering")

// A watchdog ends every wait on a server that has gone silent. It limits the
// gaps in an answer and never its length, so a scan of any size can finish.
type watchdog struct {
	config  *pgx.ConnConfig
	silence time.Duration
	// open ends when the oracle is closed, and takes every socket with it.
	open   context.Context
	hangUp context.CancelFunc

	mu sync.Mutex
	// answering ends when the server goes silent, and is replaced when it is back.
	answering context.Context
	goSilent  context.CancelFunc
}

// newWatchdog changes config so that its connections can be watched.
func newWatchdog(config *pgx.ConnConfig, silence time.Duration) *watchdog {
	w := &watchdog{config: config, silence: silence}
	w.open, w.hangUp = context.WithCancel(context.Background())
	w.answering, w.goSilent = context.WithCancel(context.Background())
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = silence
	}
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(w.open, cancel)()
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &socket{Conn: conn, release: context.AfterFunc(w.open, func() { conn.Close() })}, nil
	}
	return w
}

// connect runs a function that gets a connection, and ends its context if the
// server goes silent meanwhile. So callers queued for the pool fail together.
func (w *watchdog) connect(ctx context.Context, get func(context.Context) error) error {
	if w.state().Err() != nil {
		// Without this, each call of a stopping run would wait out a whole silence.
		select {
		case <-w.recheck():
		case <-time.After(min(shortWait, w.silence)):
		case <-ctx.Done():
		}
	}
	answering := w.state()
	if answering.Err() != nil {
		return w.silent()
	}
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(answering, cancel)()
	err := get(waiting)
	if err != nil && ctx.Err() == nil && (answering.Err() != nil || timedOut(err)) {
		w.markSilent()
		return w.silent()
	}
	return err
}

// recheck asks a silent server for any answer, even a refusal. It goes on when
// its caller gives up, so that a server that is slow to log in to is found again.
func (w *watchdog) recheck() <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if _, err := w.running(w.open, 0); timedOut(err) {
			return
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.answering.Err() != nil {
			w.answering, w.goSilent = context.WithCancel(context.Background())
		}
	}()
	return done
}

// running asks over a new connection whether a server process is at work on a query.
func (w *watchdog) running(ctx context.Context, pid int64) (running bool, err error) {
	conn, err := pgx.ConnectConfig(ctx, w.config)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, w.silence)
	defer cancel()
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_activity
		WHERE pid = $1 AND state = 'active' AND wait_event_type IS DISTINCT FROM 'Client')`, pid).Scan(&running)
	return running, err
}

// guard runs use, and closes the connection under it if the server goes silent.
func (w *watchdog) guard(conn *pgx.Conn, use func() error) error {
	ctx, cancel := context.WithCancel(w.open)
	defer cancel()
	var cut atomic.Bool
	s := socketOf(conn)
	go func() {
		if w.awaitSilence(ctx, s) {
			cut.Store(true)
			w.markSilent()
			s.Close()
		}
	}()
	err := use()
	if err != nil && cut.Load() {
		return w.silent()
	}
	return err
}

// awaitSilence returns false if ctx ends first. It counts ticks rather than
// time, so that a pause of this process is not held against the server.
func (w *watchdog) awaitSilence(ctx context.Context, s *socket) bool {
	const ticksPerSilence = 10
	ticker := time.NewTicker(max(w.silence/ticksPerSilence, time.Millisecond))
	defer ticker.Stop()
	var seenRunning atomic.Bool
	// The ticks since the server last sent anything, and since any sign of life.
	var unanswered, lifeless int
	transfers := s.transfers.Load()
	for lifeless < ticksPerSilence && unanswered < busyFactor*ticksPerSilence {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
		unanswered++
		lifeless++
		if now := s.transfers.Load(); now != transfers || s.waiting.Load() == 0 {
			transfers, unanswered, lifeless = now, 0, 0
		}
		if seenRunning.Swap(false) {
			lifeless = 0
		}
		// Early enough for the answer to come before the silence is over.
		if lifeless == ticksPerSilence/3 {
			go func() {
				if running, _ := w.running(ctx, s.pid.Load()); running {
					seenRunning.Store(true)
				}
			}()
		}
	}
	return ctx.Err() == nil
}

func (w *watchdog) state() context.Context {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.answering
}

func (w *watchdog) markSilent() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.goSilent()
}

func (w *watchdog) silent() error {
	return fmt.Errorf("%w: it sent nothing for %s or more; check the server and the way to it, or allow a slow one a longer deadline",
		errSilent, w.silence)
}

// close gives a polite goodbye a moment, and then closes every socket.
func (w *watchdog) close(goodbye func()) {
	defer w.hangUp()
	defer time.AfterFunc(shortWait, w.hangUp).Stop()
	goodbye()
}

func timedOut(err error) bool { return pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded) }

// A socket shows whether anyone is waiting on it, and whether it is moving.
type socket struct {
	net.Conn
	release            func() bool
	waiting, transfers atomic.Int64
	// pid is the server process that runs its transaction. Behind a pooler that
	// changes, and is never the one given at login.
	pid atomic.Int64
}

func socketOf(conn *pgx.Conn) *socket {
	raw := conn.PgConn().Conn()
	if secure, ok := raw.(*tls.Conn); ok {
		raw = secure.NetConn()
	}
	return raw.(*socket)
}

func (s *socket) Read(p []byte) (int, error)  { return s.transfer(s.Conn.Read, p) }
func (s *socket) Write(p []byte) (int, error) { return s.transfer(s.Conn.Write, p) }

func (s *socket) transfer(move func([]byte) (int, error), p []byte) (int, error) {
	s.waiting.Add(1)
	defer s.waiting.Add(-1)
	defer s.transfers.Add(1)
	return move(p)
}

func (s *socket) Close() error {
	s.release()
	return s.Conn.Close()
}
