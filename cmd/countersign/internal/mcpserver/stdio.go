package mcpserver

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// drainLimit bounds the wait for answers once the input has ended.
const drainLimit = 3 * time.Second

// stdio is the SDK's transport, except that requests which came just before the
// end of input, as from a shell pipe, still get their answers.
type stdio struct {
	mcp.Connection
	in         io.Reader
	out        io.Writer
	unanswered atomic.Int64
	ended      atomic.Bool
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

func (t *stdio) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	t.Connection, err = (&mcp.IOTransport{Reader: io.NopCloser(t.in), Writer: unclosed{t.out}}).Connect(ctx)
	return t, err
}

func (t *stdio) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := t.Connection.Read(ctx)
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		t.unanswered.Add(1)
	}
	if errors.Is(err, io.EOF) {
		t.ended.Store(true)
		for limit := time.Now().Add(drainLimit); t.unanswered.Load() > 0 && time.Now().Before(limit); {
			time.Sleep(5 * time.Millisecond)
		}
	}
	return message, err
}

func (t *stdio) Write(ctx context.Context, message jsonrpc.Message) error {
	if _, ok := message.(*jsonrpc.Response); ok {
		defer t.unanswered.Add(-1)
	}
	return t.Connection.Write(ctx, message)
}
