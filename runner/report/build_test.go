package report_test

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"html"
	"image"
	"image/png"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/internal/attest"
	"github.com/countersign/countersign/oracle"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/report"
)

// A builder writes the folder of a made-up run of refunds.
type builder struct {
	t         testing.TB
	folder    fstest.MapFS
	lines     bytes.Buffer
	state     journal.State
	opening   journal.Opening
	inputs    gate.Inputs
	recipient age.Recipient
}

func signerNamed(name string) *gate.Signer {
	return &gate.Signer{Name: name, Key: ed25519.PublicKey(attest.Sum([]byte(name))[:32])}
}

// refunds prepares a run with an item for each amount, keyed and so on.
func refunds(t testing.TB, amounts ...string) *builder {
	digest := func(of string) string { return attest.Sum([]byte(of)) }
	b := &builder{t: t, folder: fstest.MapFS{}, opening: journal.Opening{
		Format: journal.Format, Run: "r-7", Workflow: "refunds", Profile: gate.Standard, Rigor: journal.Governed,
		Bundle: digest("b"), Deployment: digest("d"), Inputs: digest("i"), Authorization: digest("a"),
		Sealer: signerNamed("author"), Approver: signerNamed("controller"), Runner: *signerNamed("runner"),
		Approved: time.Date(2026, 4, 3, 10, 0, 0, 0, time.FixedZone("", 2*3600)), Quiet: 300 * time.Millisecond,
		Fields:   []string{"order_id", "customer", "amount"},
		Watched:  []journal.Watched{{Surface: "db.orders", Records: 40}, {Surface: "db.refunds"}, {Surface: "db.sessions", Ignored: true}},
		Waivers:  []journal.Waiver{{Kind: "ignore", On: "db", What: "*.updated_at"}, {Kind: "generated", On: "db.refunds", What: "id"}},
		Warnings: []string{"db: the role can also write"},
	}}
	for i, amount := range amounts {
		key := fmt.Sprintf("A-%d", i+1)
		b.opening.Keys = append(b.opening.Keys, key)
		b.inputs.Items = append(b.inputs.Items, gate.Row{
			"order_id": {Type: gate.Text, Text: key}, "customer": {Type: gate.Text, Text: "Northwind"}, "amount": {Type: gate.Decimal, Text: amount},
		})
	}
	return b
}

func (b *builder) add(e journal.Entry, values *journal.Values) int {
	e.Seq, e.Prev, e.Sender = b.state.Seq+1, b.state.Head, cmp.Or(e.Sender, "s1")
	e.Time = time.Date(2026, 4, 3, 9, 0, e.Seq, 0, time.UTC)
	var err error
	if values != nil {
		e.Values, err = json.Marshal(values)
		require.NoError(b.t, err)
	}
	if values != nil && b.recipient != nil {
		e.Encrypted, err = agefile.Encrypt(e.Values, []age.Recipient{b.recipient})
		require.NoError(b.t, err)
		e.Values = nil
	}
	line, err := journal.Encode(&e)
	require.NoError(b.t, err)
	require.NoError(b.t, b.state.Apply(&e))
	b.lines.Write(append(line, '\n'))
	b.folder["journal.jsonl"] = &fstest.MapFile{Data: b.lines.Bytes()}
	return e.Seq
}

func (b *builder) audit() *journal.Audit {
	if b.opening.Rigor != journal.Governed {
		return nil
	}
	return &journal.Audit{Records: 40}
}

func (b *builder) open() *builder {
	process := &journal.Process{Purpose: journal.Run, User: "clerk", Host: "office"}
	b.add(journal.Entry{Kind: journal.Opened, Opening: &b.opening, Audit: b.audit(), Process: process}, &journal.Values{Inputs: &b.inputs})
	return b
}

func (b *builder) join(purpose journal.Purpose) *builder {
	b.add(journal.Entry{Kind: journal.Joined, Sender: string(purpose), Process: &journal.Process{Purpose: purpose, User: "clerk", Host: "office"}}, nil)
	return b
}

func (b *builder) close() *builder {
	b.add(journal.Entry{Kind: journal.Closed, Audit: b.audit()}, nil)
	return b
}

func (b *builder) mark(kind journal.Kind, item int) *builder {
	b.add(journal.Entry{Kind: kind, Item: item}, nil)
	return b
}

func (b *builder) stop(item int, cause journal.Cause, reason string) *builder {
	b.add(journal.Entry{Kind: journal.Stopped, Item: item, Step: "refund", Cause: cause, Reason: reason}, nil)
	return b
}

func (b *builder) decide(ruling gate.Ruling, subject, reason string) *builder {
	d := &journal.Decision{Ruling: ruling, Subjects: []string{subject}, Reason: reason, Approver: *signerNamed("controller")}
	b.add(journal.Entry{Kind: journal.Decided, Decision: d}, nil)
	return b
}

func recordOf(cells ...string) (r oracle.Record) {
	for i := 0; i < len(cells); i += 2 {
		r = append(r, oracle.Cell{Column: cells[i], Text: cells[i+1]})
	}
	return r
}

// A write says how one refund differs from a healthy one.
type write struct {
	verdict journal.Verdict
	// paid is the amount that the system saved, if not the item's.
	paid   string
	undoes int
	// unaudited is set if no audit follows the write.
	unaudited bool
	steps     []actuate.Step
	images    []journal.Image
}

func term(column string, kind oracle.Kind, text string) []oracle.Term {
	return []oracle.Term{{Column: column, Kind: kind, Text: text}}
}

// effects returns an item's order, and what a refund of it declares.
func (b *builder) effects(item int) (order oracle.Record, insert, update oracle.Effect) {
	row := b.inputs.Items[item-1]
	key, amount := row["order_id"].Text, term("amount", oracle.Decimal, row["amount"].Text)
	return recordOf("id", key, "customer", row["customer"].Text, "status", "paid"),
		oracle.Effect{Op: oracle.Insert, Surface: "db.refunds", Where: term("order_id", oracle.Text, key), Has: amount},
		oracle.Effect{Op: oracle.Update, Surface: "db.orders", Where: term("id", oracle.Text, key), Has: term("status", oracle.Text, "refunded")}
}

// plainWrite journals a write that moves no money.
func (b *builder) plainWrite(item int, step string) *builder {
	seq := b.add(journal.Entry{Kind: journal.Intent, Item: item, Step: step, Tier: gate.API, Target: "shop"}, nil)
	b.add(journal.Entry{Kind: journal.Settled, Write: seq, Verdict: journal.Confirmed, Audit: b.audit()}, nil)
	return b
}

// refund journals one write, and returns its Seq.
func (b *builder) refund(item int, w write) int {
	order, insert, update := b.effects(item)
	key, customer := order[0].Text, term("customer", oracle.Text, order[1].Text)
	intent := journal.Entry{Kind: journal.Intent, Item: item, Step: "refund", Tier: gate.API, Target: "shop", Undoes: w.undoes}
	if w.steps != nil {
		intent.Tier = gate.GUI
	}
	seq := b.add(intent, &journal.Values{
		Action:  "POST /orders/" + key + "/refund",
		Found:   []journal.Found{{Surface: "db.orders", Where: update.Where, Has: customer, Records: []oracle.Record{order}}},
		Planned: []journal.Planned{{Effect: insert}, {Effect: update, Before: []oracle.Record{order}}},
	})
	b.add(journal.Entry{Kind: journal.Delivered, Write: seq, Delivery: actuate.Acknowledged, Images: w.images}, &journal.Values{Steps: w.steps})
	b.settle(item, seq, w)
	return seq
}

// settle journals what a reading found of a refund.
func (b *builder) settle(item, seq int, w write) *builder {
	order, insert, update := b.effects(item)
	key, customer, amount := order[0].Text, order[1].Text, insert.Has[0].Text
	settled := journal.Entry{Item: item, Kind: journal.Settled, Write: seq, Verdict: cmp.Or(w.verdict, journal.Confirmed), Audit: b.audit()}
	values := &journal.Values{Observed: []journal.Observed{
		{Effect: insert, Changes: []journal.Change{{Surface: "db.refunds", After: recordOf("id", "901", "order_id", key, "amount", cmp.Or(w.paid, amount))}}},
		{Effect: update, Changes: []journal.Change{{Surface: "db.orders", Before: order, After: recordOf("id", key, "customer", customer, "status", "refunded")}}},
	}}
	switch w.verdict {
	case journal.Trusted:
		values = nil
	case journal.Conflicting:
		values.Detail = fmt.Sprintf("amount is %q, not %q", w.paid, amount)
		settled.Reason, values.Observed[0].Problems = "refund: the target acknowledged the write, but what was saved differs from its effects", []string{values.Detail}
	case journal.Unknown:
		settled.Reason = "refund: it was acknowledged, but nothing changed"
		values.Observed = []journal.Observed{{Effect: insert, Problems: []string{"the record is not there"}}}
	}
	if w.unaudited {
		settled.Audit = nil
	}
	b.add(settled, values)
	return b
}

// finish runs the items from first to last, healthily.
func (b *builder) finish(first, last int) *builder {
	for item := first; item <= last; item++ {
		b.mark(journal.Started, item).refund(item, write{})
		b.mark(journal.Finished, item)
	}
	return b
}

// picture puts a screenshot of the given width in the folder.
func (b *builder) picture(name string, width int) journal.Image {
	var file bytes.Buffer
	require.NoError(b.t, png.Encode(&file, image.NewGray(image.Rect(0, 0, width, 90))))
	data := file.Bytes()
	if b.recipient != nil {
		var err error
		data, err = agefile.Encrypt(data, []age.Recipient{b.recipient})
		require.NoError(b.t, err)
	}
	picture := journal.Image{Name: name, Digest: attest.Sum(data), Encrypted: b.recipient != nil}
	b.folder[picture.File()] = &fstest.MapFile{Data: data}
	return picture
}

func (b *builder) report(format report.Format, identities ...age.Identity) string {
	b.t.Helper()
	var out strings.Builder
	require.NoError(b.t, report.Write(&out, format, b.folder, identities...))
	return out.String()
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text is a report without the tags and entities of HTML.
func (b *builder) text(format report.Format) string {
	return html.UnescapeString(tags.ReplaceAllString(b.report(format), ""))
}
