// Package vouchers teaches Countersign a system that it does not know: a voucher
// service that answers one line of JSON with another, over TCP.
package vouchers

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/driver"
)

// Kinds goes in runner.Options and runner.WorkerOptions.
func Kinds() driver.Kinds {
	return driver.Kinds{
		Oracles: map[string]driver.OracleKind{"vouchers": func(_ context.Context, config driver.Config) (oracle.Oracle, error) {
			var r reader
			return &r, config.Decode(&r.service)
		}},
		Actions: map[string]driver.ActionKind{"vouchers": func(_ context.Context, config driver.Config) (driver.Actuator, error) {
			var i issuer
			return &i, config.Decode(&i.service)
		}},
	}
}

// A service holds the settings of both kinds.
type service struct {
	Address string `yaml:"address,required"`
	Token   string `yaml:"token,required"`
}

// A voucher is the values of a write, and a record.
type voucher struct {
	Code   string `yaml:"code,required"`
	Amount string `yaml:"amount,required"`
}

type request struct {
	Token, Op string
	Voucher   voucher
}

// An answer has the status ok, or rejected if the service did nothing.
type answer struct {
	Status, Reason string
	Vouchers       []voucher
}

// call makes one request on a connection of its own, so nothing can resend it.
// sent is false only if no byte of it left this process.
func (s service) call(ctx context.Context, op string, v voucher) (a answer, sent bool, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Address)
	if err != nil {
		return a, false, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err = json.NewEncoder(conn).Encode(request{s.Token, op, v}); err == nil {
		err = json.NewDecoder(conn).Decode(&a)
	}
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return a, true, err
}

func (service) Close() error { return nil }

// An issuer is the action.
type issuer struct{ service }

func (i *issuer) Prepare(w driver.Write) (driver.Action, error) {
	var v voucher
	if err := w.Decode(&v); err != nil {
		return driver.Action{}, err
	}
	return driver.Action{Summary: "issue " + v.Code, Send: func(ctx context.Context) actuate.Report {
		switch a, sent, err := i.call(ctx, "issue", v); {
		case !sent:
			return actuate.Report{Delivery: actuate.NotSent, Detail: err.Error()}
		case err != nil:
			return actuate.Report{Delivery: actuate.Unknown, Detail: "no answer: " + err.Error()}
		case a.Status == "ok":
			return actuate.Report{Delivery: actuate.Acknowledged}
		case a.Status == "rejected":
			return actuate.Report{Delivery: actuate.Refused, Detail: "rejected: " + a.Reason}
		default:
			return actuate.Report{Delivery: actuate.Unknown, Detail: fmt.Sprintf("the status is %q: %s", a.Status, a.Reason)}
		}
	}}, nil
}

// A reader is the oracle. It has one surface.
type reader struct{ service }

func issued() oracle.Surface {
	return oracle.Surface{Name: "issued", Columns: []string{"code", "amount"}, Key: []string{"code"}}
}

func (r *reader) Surfaces(context.Context) ([]oracle.Surface, error) {
	return []oracle.Surface{issued()}, nil
}

func (r *reader) Scan(ctx context.Context, visit oracle.Visitor) error {
	// The runner sets no limit on a read, since only the oracle knows how long one may take.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	a, _, err := r.call(ctx, "list", voucher{})
	if err != nil {
		return err
	}
	// An answer without a list is not an empty list.
	if a.Status != "ok" || a.Vouchers == nil {
		return fmt.Errorf("the service gave no list; its status is %q: %s", a.Status, a.Reason)
	}
	if take := visit(issued()); take != nil {
		for _, v := range a.Vouchers {
			take(oracle.Record{{Column: "code", Text: v.Code}, {Column: "amount", Text: v.Amount}})
		}
	}
	return nil
}

// Find reads everything, because this service cannot search. Where a system can, let it narrow the read.
func (r *reader) Find(ctx context.Context, surface string, where []oracle.Term) (found []oracle.Record, err error) {
	if surface != issued().Name {
		return nil, fmt.Errorf("%w: %s", oracle.ErrUnknown, surface)
	}
	for _, term := range where {
		if !slices.Contains(issued().Columns, term.Column) {
			return nil, fmt.Errorf("%w: %s", oracle.ErrUnknown, term.Column)
		}
	}
	err = r.Scan(ctx, func(oracle.Surface) func(oracle.Record) {
		return func(record oracle.Record) {
			if oracle.Matches(record, where) {
				found = append(found, record)
			}
		}
	})
	return found, err
}
