package conform

import (
	"context"
	"fmt"
	"image"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"time"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/actuate/screen"
)

const (
	caseLimit = 3 * time.Minute
	// patience bounds each wait for something that should happen.
	patience = 30 * time.Second
)

// A Kind groups operations for the metrics.
type Kind string

// The kinds of operation.
const (
	Navigation Kind = "navigation" // snapshot, wait
	Targeting  Kind = "targeting"  // click, set text, select
	Primitive  Kind = "primitive"  // keys, drag, scroll
	Batch      Kind = "batch"      // a sequence
	Capture    Kind = "capture"
)

// An Operation is one measured call of the actuator.
type Operation struct {
	Kind      Kind    `json:"kind"`
	Verb      string  `json:"verb"`
	LatencyMS float64 `json:"latency_ms"`
	OK        bool    `json:"ok"`
	// Image is set if it needed pixels, and ByRef if it was aimed at a control, not a point.
	Image bool `json:"image,omitempty"`
	ByRef bool `json:"by_ref,omitempty"`
	// Stealth says whether it left the focus and the pointer alone, if that was watched.
	Stealth *bool `json:"stealth,omitempty"`
}

// A Trial is one run of a case. Like a test, it ends at the first failure, so
// its methods are for the case's own goroutine.
type Trial struct {
	// Witness, if set, describes the user's focus and pointer. An input that
	// leaves its answer unchanged is stealthy.
	Witness func() string

	ctx      context.Context
	dir      string
	record   Record
	cleanups []func()
	// sawPixels is set when the latest look was a capture.
	sawPixels bool
}

func try(ctx context.Context, tier string, c Case, dir string) Record {
	ctx, cancel := context.WithTimeout(ctx, caseLimit)
	defer cancel()
	t := &Trial{ctx: ctx, dir: dir, record: Record{Case: c.Name, Tier: tier, Status: Pass, Probe: c.Probe, Operations: []Operation{}}}
	apart := func(f func()) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			f()
		}()
		<-done
	}
	began := time.Now()
	apart(func() { c.Run(t) })
	t.record.LatencyMS = millisecondsSince(began)
	for _, cleanup := range slices.Backward(t.cleanups) {
		apart(cleanup)
	}
	return t.record
}

func millisecondsSince(began time.Time) float64 {
	return float64(time.Since(began).Microseconds()) / 1000
}

// Context ends with the case.
func (t *Trial) Context() context.Context { return t.ctx }

// Cleanup runs f when the case has ended, the last registered first.
func (t *Trial) Cleanup(f func()) { t.cleanups = append(t.cleanups, f) }

// Failf fails the case and ends it.
func (t *Trial) Failf(format string, args ...any) {
	if t.record.Status != Fail {
		t.record.Status, t.record.Detail = Fail, fmt.Sprintf(format, args...)
	}
	runtime.Goexit()
}

// Skipf ends the case. The message names the missing program.
func (t *Trial) Skipf(format string, args ...any) {
	t.record.Status, t.record.Detail = Skip, fmt.Sprintf(format, args...)
	runtime.Goexit()
}

// Warnf notes a documented limit of the platform. The case goes on.
func (t *Trial) Warnf(format string, args ...any) {
	t.record.Status, t.record.Detail = Warn, fmt.Sprintf(format, args...)
}

// Must fails the case on an error.
func (t *Trial) Must(err error) {
	if err != nil {
		t.Failf("%v", err)
	}
}

// Equal fails the case unless got is want.
func (t *Trial) Equal(what string, got, want any) {
	if !reflect.DeepEqual(got, want) {
		t.Failf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// Eventually fails the case unless get comes to return want.
func (t *Trial) Eventually(what string, get func() any, want any) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline) && t.ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if reflect.DeepEqual(get(), want) {
			return
		}
	}
	t.Equal(what, get(), want)
}

// Keep saves a screenshot as evidence, if the screen gives one. It is not measured.
func (t *Trial) Keep(s screen.Screen) {
	ctx, cancel := context.WithTimeout(t.ctx, 5*time.Second)
	defer cancel()
	data, err := screen.CapturePNG(ctx, s)
	if err != nil {
		return
	}
	file := path.Join(t.record.Tier, fmt.Sprintf("%s-%d.png", t.record.Case, len(t.record.Evidence)+1))
	t.Must(os.MkdirAll(filepath.Join(t.dir, t.record.Tier), 0o755))
	t.Must(os.WriteFile(filepath.Join(t.dir, filepath.FromSlash(file)), data, 0o644))
	t.record.Evidence = append(t.record.Evidence, file)
}

func (t *Trial) measure(op Operation, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(t.ctx, 2*patience)
	defer cancel()
	watched := t.Witness != nil && op.Kind != Navigation && op.Kind != Capture
	var before string
	if watched {
		before = t.Witness()
	}
	began := time.Now()
	err := call(ctx)
	op.LatencyMS, op.OK = millisecondsSince(began), err == nil
	if watched {
		op.Stealth = new(t.Witness() == before)
	}
	t.record.Operations = append(t.record.Operations, op)
	return err
}

func (t *Trial) describe(a screen.Action) Operation {
	op := Operation{Kind: Primitive, Verb: string(a.Verb), ByRef: a.At.Ref != "" || !a.Target.IsZero(), Image: a.At.Point != nil && t.sawPixels}
	switch a.Verb {
	case screen.Click, screen.SetText, screen.Select, screen.SetChecked:
		op.Kind = Targeting
	case screen.Wait, screen.Check:
		op.Kind = Navigation
	}
	return op
}

// Snapshot takes a measured snapshot.
func (t *Trial) Snapshot(s screen.Screen) (snap *screen.Snapshot) {
	t.sawPixels = false
	t.Must(t.measure(Operation{Kind: Navigation, Verb: "snapshot"}, func(ctx context.Context) (err error) {
		snap, err = s.Snapshot(ctx)
		return err
	}))
	return snap
}

// Find takes a measured snapshot and resolves a target in it.
func (t *Trial) Find(s screen.Screen, target screen.Target) screen.Node {
	node, err := t.Snapshot(s).Resolve(target)
	t.Must(err)
	return node
}

// Capture takes a measured capture.
func (t *Trial) Capture(s screen.Screen) (shot image.Image, err error) {
	t.sawPixels = true
	err = t.measure(Operation{Kind: Capture, Verb: "capture", Image: true}, func(ctx context.Context) (err error) {
		shot, err = s.Capture(ctx)
		return err
	})
	return shot, err
}

// Act delivers one measured input, which must be taken.
func (t *Trial) Act(s screen.Screen, in screen.Input) (revision screen.Revision) {
	t.Must(t.measure(t.describe(screen.Action{Input: in}), func(ctx context.Context) (err error) {
		revision, err = s.Act(ctx, in)
		return err
	}))
	return revision
}

// Do performs actions, which must succeed. Each is measured whole: the search
// for its target, the input and any reading back.
func (t *Trial) Do(s screen.Screen, actions ...screen.Action) {
	for _, a := range actions {
		t.Must(t.measure(t.describe(a), func(ctx context.Context) error {
			_, err := screen.Driver{Screen: s, Timeout: patience}.Sequence(ctx, a)
			return err
		}))
	}
}

// Batch performs actions as one measured sequence, which must succeed.
func (t *Trial) Batch(s screen.Screen, actions ...screen.Action) (steps []actuate.Step) {
	t.Must(t.measure(Operation{Kind: Batch, Verb: "sequence"}, func(ctx context.Context) (err error) {
		steps, err = screen.Driver{Screen: s, Timeout: patience}.Sequence(ctx, actions...)
		return err
	}))
	return steps
}

// Refused tries an action once, with no waiting, and fails the case unless it
// ends in one of codes. It is not measured.
func (t *Trial) Refused(s screen.Screen, a screen.Action, codes ...screen.Code) {
	ctx, cancel := context.WithTimeout(t.ctx, patience)
	defer cancel()
	err := func() error {
		if !a.Target.IsZero() {
			snap, err := s.Snapshot(ctx)
			if err != nil {
				return err
			}
			node, err := snap.Resolve(a.Target)
			if err != nil {
				return err
			}
			a.At.Ref = node.Ref
		}
		_, err := s.Act(ctx, a.Input)
		return err
	}()
	if !slices.Contains(codes, screen.CodeOf(err)) {
		t.Failf("%s should have been refused as %v; its error was %v", a.Verb, codes, err)
	}
}

// Click returns the action that clicks a button.
func Click(name string) screen.Action {
	return screen.Action{Input: screen.Input{Verb: screen.Click}, Target: screen.Target{Role: "button", Name: name}}
}

// SetText returns the action that fills in a text box.
func SetText(name, text string) screen.Action {
	return screen.Action{Input: screen.Input{Verb: screen.SetText, Text: text}, Target: screen.Target{Role: "textbox", Name: name}}
}

// Middle returns the place at the centre of bounds.
func Middle(bounds image.Rectangle) screen.Place {
	return screen.Place{Point: new(bounds.Min.Add(bounds.Max).Div(2))}
}
