// Package statement turns bank statements, in camt.052, .053, .054 or MT940,
// into a worklist with one item for each booked transaction.
package statement

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/countersign/countersign/internal/table"
)

const (
	maxCamtBytes  = 1 << 30
	maxMT940Bytes = 128 << 20
	// maxTransactions is the most that a worklist holds.
	maxTransactions = 250_000
	// headBytes is how much of a file is looked at to tell its format.
	headBytes = 16 << 10
)

var errTooMany = fmt.Errorf("the files pass the limit of %d transactions, or as many statements or balances; read fewer days at a time",
	maxTransactions)

// Options say how statements are read.
type Options struct {
	// AllowUnbalanced reads a statement whose balances do not add up, with a warning.
	AllowUnbalanced bool
	// Encoding is that of MT940 files, which cannot state their own.
	Encoding string
}

func (o Options) format() table.Format { return table.Format{Encoding: o.Encoding, Prefix: "--"} }

// An Item is one booked transaction. What the bank does not state is empty.
type Item struct {
	ID string `json:"id"`
	// EntryID is shared by the transactions of a batch. Otherwise it equals ID.
	EntryID string `json:"entry_id"`
	Account string `json:"account"`
	// Amount is negative for a debit.
	Amount              string `json:"amount"`
	Currency            string `json:"currency"`
	BookingDate         string `json:"booking_date"`
	ValueDate           string `json:"value_date"`
	Counterparty        string `json:"counterparty"`
	CounterpartyAccount string `json:"counterparty_account"`
	EndToEndID          string `json:"end_to_end_id"`
	Remittance          string `json:"remittance"`
	PaymentReference    string `json:"payment_reference"`
	CustomerReference   string `json:"customer_reference"`
	BankReference       string `json:"bank_reference"`
	Description         string `json:"description"`
	Reversal            bool   `json:"reversal,string"`
	Statement           string `json:"statement"`
	Source              string `json:"source"`
}

// A Reject is a file or a statement from which nothing was taken.
type Reject struct {
	Source string `json:"source"`
	Reason string `json:"reason"`
}

// A Result accounts for every statement that was found.
type Result struct {
	Items    []*Item
	Rejects  []Reject
	Warnings []string
}

// Read reads the files. A transaction that several statements hold gives one
// item. It fails only if the encoding is unknown, a file cannot be opened, or the files hold too much.
func Read(ctx context.Context, paths []string, options Options) (Result, error) {
	if err := options.format().CheckEncoding(); err != nil {
		return Result{}, err
	}
	r := newReader(ctx, options)
	for _, path := range paths {
		if err := r.open(path); err != nil {
			return Result{}, err
		}
	}
	return r.finish(), nil
}

type reader struct {
	ctx     context.Context
	options Options
	result  Result
	// accepted holds the statements that passed their own checks.
	accepted []*statement
	counts   struct{ statements, balances, transactions int }
}

func newReader(ctx context.Context, options Options) *reader {
	return &reader{ctx: ctx, options: options, result: Result{Items: []*Item{}, Rejects: []Reject{}, Warnings: []string{}}}
}

func (r *reader) reject(source string, reason error) {
	r.result.Rejects = append(r.result.Rejects, Reject{source, reason.Error()})
}

func (r *reader) warn(source, format string, args ...any) {
	r.result.Warnings = append(r.result.Warnings, source+": "+fmt.Sprintf(format, args...))
}

// count adds one to a count of r.counts, and says whether to stop.
func (r *reader) count(n *int) error {
	if *n++; *n > maxTransactions {
		return errTooMany
	}
	return r.ctx.Err()
}

func (r *reader) open(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("%w; give a statement file that can be read", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.IsDir() {
		return fmt.Errorf("%s is a folder; name the statement files in it", path)
	}
	return r.file(path, file, info.Size())
}

// file goes by content alone, since banks name their files freely.
func (r *reader) file(path string, content io.Reader, size int64) error {
	in := bufio.NewReaderSize(content, 64<<10)
	head, _ := in.Peek(headBytes) // a failure to read recurs below
	var statements []*statement
	var err error
	switch text := asASCII(head); {
	case isXML(text):
		statements, err = r.readCamt(in, size)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("\x1f\x8b")):
		err = errors.New("it is an archive or a workbook; unpack it, and give the statement files in it")
	case mt940Tag.Match(text):
		statements, err = r.readMT940(path, in, size)
	case len(text) == 0:
		err = errors.New("the file is empty; download it again")
	default:
		err = errors.New("it is neither camt nor MT940; export it as one of those, or give a CSV export to `countersign items`")
	}
	if errors.Is(err, errTooMany) || r.ctx.Err() != nil {
		return cmp.Or(r.ctx.Err(), errTooMany)
	}
	if err != nil {
		r.reject(path, err)
		return nil
	}
	for i, s := range statements {
		if s.file, s.source = path, path; len(statements) > 1 {
			s.source = fmt.Sprintf("%s#%d", path, i+1)
		}
		r.accept(s)
	}
	return nil
}

func (r *reader) accept(s *statement) {
	if s.account == "" {
		s.fail("it names no account")
	}
	if s.err != nil {
		r.reject(s.source, fmt.Errorf("statement %s cannot be read: %w; download it again, or ask the bank", table.Quote(s.name), s.err))
		return
	}
	switch err := s.checkBalances(); {
	case err != nil && !r.options.AllowUnbalanced:
		r.reject(s.source, fmt.Errorf("the balances of statement %s do not add up: %w; download it again, or pass --allow-unbalanced",
			table.Quote(s.name), err))
		return
	case err != nil:
		r.warn(s.source, "the balances do not add up: %v", err)
	case !s.hasBalances() && s.lacksEntries():
		r.warn(s.source, "its summary counts %d entries, but it holds %d; download it again", s.statedEntries, len(s.entries)+s.unbooked)
	case !s.hasBalances() && s.format != camt054:
		r.warn(s.source, "it lacks an opening or a closing balance, so a missing entry would not be noticed")
	}
	if s.unbooked > 0 {
		r.warn(s.source, "entries that are not booked were left out: %d", s.unbooked)
	}
	r.accepted = append(r.accepted, s)
}

func tooLarge(limit int64) error {
	return fmt.Errorf("the file passes the limit of %d MB; export fewer days at a time", limit>>20)
}

var (
	camtRoot     = regexp.MustCompile(`<([\w.-]+:)?BkToCstmr(Stmt|AcctRpt|DbtCdtNtfctn)\b`)
	mt940Tag     = regexp.MustCompile(`(^|[\r\n]|@@)[ \t]*:(20|25|60[FM]|61):`)
	mt940Opening = regexp.MustCompile(`(^|[\r\n\x01]|\{4:):20:[^\r\n]*[\r\n]+(:21:[^\r\n]*[\r\n]+)?:25P?:`)
)

// Is reports whether data starts as a camt or an MT940 file does.
func Is(data []byte) bool {
	text := asASCII(data[:min(len(data), headBytes)])
	return isXML(text) && camtRoot.Match(text) || mt940Opening.Match(text)
}

// asASCII makes the markup of UTF-8 and UTF-16 look alike, and drops what precedes it.
func asASCII(head []byte) []byte {
	head = bytes.ReplaceAll(head, []byte{0}, nil)
	for len(head) > 0 && (head[0] <= ' ' || head[0] > '~') {
		head = head[1:]
	}
	return head
}

func isXML(text []byte) bool { return bytes.HasPrefix(text, []byte("<")) }
