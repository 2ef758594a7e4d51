package journal

import (
	"bytes"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // a flag on the command line still wins
	_ = flag.Set("rapid.checks", "1000")
	os.Exit(m.Run())
}

// A history is a drawn journal, and what is true of it by a reckoning of its own.
type history struct {
	t     *rapid.T
	state State
	file  bytes.Buffer

	doubtful, dispatched, cleanlyClosed bool
	finished                            int
}

func (h *history) add(e Entry) int {
	e.Seq, e.Prev = h.state.Seq+1, h.state.Head
	line, err := Encode(&e)
	require.NoError(h.t, err)
	require.NoError(h.t, h.state.Apply(&e))
	h.file.Write(append(line, '\n'))
	return e.Seq
}

func (h *history) rarely(what string) bool { return rapid.IntRange(0, 11).Draw(h.t, what) == 7 }

func (h *history) audit() *Audit {
	a := &Audit{Unreadable: h.rarely("unreadable")}
	if h.rarely("unexplained") {
		a.Unexplained, h.doubtful = 1, true
	}
	return a
}

func (h *history) write(item int) (goOn bool) {
	seq := h.add(Entry{Kind: Intent, Item: item, Tier: gate.API})
	delivery := rapid.SampledFrom([]actuate.Delivery{actuate.Acknowledged, actuate.Unknown, actuate.Refused, actuate.NotSent, ""}).Draw(h.t, "delivery")
	if delivery != "" {
		h.add(Entry{Kind: Delivered, Write: seq, Delivery: delivery})
	}
	verdict := Confirmed
	if h.rarely("trouble") {
		verdict = rapid.SampledFrom([]Verdict{Absent, Unknown, Conflicting, ""}).Draw(h.t, "verdict")
	}
	if verdict != "" {
		h.add(Entry{Kind: Settled, Write: seq, Verdict: verdict, Audit: h.audit()})
	}
	h.doubtful = h.doubtful || (verdict != Confirmed && verdict != Absent)
	h.dispatched = h.dispatched || delivery != actuate.NotSent || verdict != Absent
	h.cleanlyClosed = false
	// A sound runner stops at trouble. The outcome must not depend on that.
	return verdict != Absent
}

func (h *history) close() {
	a := h.audit()
	if h.rarely("pending") {
		a.Pending = 1
	}
	h.add(Entry{Kind: Closed, Audit: a, Reason: "unreadable"})
	h.cleanlyClosed = !a.Unreadable && a.Pending+a.Unexplained == 0
}

func drawHistory(t *rapid.T, rigor Rigor) *history {
	h := &history{t: t}
	h.add(Entry{Kind: Opened, Opening: &Opening{Format: Format, Rigor: rigor, Keys: []string{"a", "b"}}})
	for item := 1; item <= 2 && !h.rarely("dies"); item++ {
		h.add(Entry{Kind: Started, Item: item})
		h.cleanlyClosed = false
		goOn := true
		for range rapid.IntRange(0, 2).Draw(t, "writes") {
			goOn = goOn && h.write(item)
		}
		if goOn && !h.rarely("halts") {
			h.add(Entry{Kind: Finished, Item: item})
			h.finished++
		} else {
			h.add(Entry{Kind: Stopped, Item: item, Cause: rapid.SampledFrom([]Cause{ByHalt, ByCancel, ByPlatform, ByDoubt}).Draw(t, "cause")})
		}
		if h.rarely("closes early") {
			h.close()
		}
	}
	if !h.rarely("never closes") {
		h.close()
	}
	return h
}

func TestDoubtOutranksEverything(t *testing.T) {
	seen := map[Outcome]bool{}
	rapid.Check(t, func(t *rapid.T) {
		h := drawHistory(t, Governed)
		r := h.state.Result()
		seen[r.Outcome] = true
		assert.Equal(t, h.doubtful || (h.dispatched && !h.cleanlyClosed), r.Outcome == ReconciliationRequired, r.Outcome)
		assert.Equal(t, !h.doubtful && h.cleanlyClosed && h.finished == 2, r.Outcome == Verified, r.Outcome)
		for _, item := range r.Items {
			assert.True(t, item.Outcome != Verified || h.cleanlyClosed, "nothing is verified before a clean closing audit")
		}
		if r.Outcome == HaltedBeforeEffect || r.Outcome == CanceledOutcome || r.Outcome == FailedPlatform {
			assert.Zero(t, r.Confirmed)
		}
		replayed, err := Replay(&h.file, nil)
		require.NoError(t, err)
		assert.Equal(t, r, replayed.Result())
	})
	assert.Len(t, seen, 6, "the drawn journals must reach every outcome that they can: %v", seen)
}

func TestOnlyAGovernedRunIsVerified(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawHistory(t, rapid.SampledFrom([]Rigor{Readback, Trusting}).Draw(t, "rigor")).state.Result()
		assert.NotContains(t, []Outcome{r.Outcome, r.Items[0].Outcome, r.Items[1].Outcome}, Verified)
	})
}

func TestAnyChangedByteBreaksTheChain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		file := drawHistory(t, Governed).file.Bytes()
		file[rapid.IntRange(0, len(file)-1).Draw(t, "at")] ^= rapid.ByteMin(1).Draw(t, "flip")
		_, err := Replay(bytes.NewReader(file), nil)
		assert.Error(t, err)
	})
}

func TestAuditsTakeNearlyAThirdOfTheTime(t *testing.T) {
	const write, audit = time.Millisecond, 40 * time.Millisecond
	var tally AuditTally
	now := tally.Since
	for range 10_000 {
		if now = now.Add(write); tally.Affordable(now) {
			now, tally.Spent, tally.Last = now.Add(audit), tally.Spent+audit, audit
		}
	}
	share := float64(tally.Spent+audit) / float64(now.Add(audit).Sub(tally.Since))
	assert.Less(t, share, 1.0/3)
	assert.Greater(t, share, 0.3)
}
