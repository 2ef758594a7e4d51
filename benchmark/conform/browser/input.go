package browser

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/benchmark/conform"
)

// numbered returns n buttons named from 1, and the log of a click on each.
func numbered(n int) (buttons, log string) {
	names := make([]string, n)
	for i := range names {
		names[i] = strconv.Itoa(i + 1)
	}
	return "<button>" + strings.Join(names, "</button><button>") + "</button>", strings.Join(names, ",")
}

func (r *rig) clickGrid(t *conform.Trial) {
	buttons, all := numbered(25)
	p := r.open(t, `<div style="display:grid;grid-template:repeat(5,60px)/repeat(5,60px)">`+buttons+`</div>`)
	for _, n := range t.Snapshot(p).Nodes {
		if n.Role == "button" {
			t.Act(p, clickAt(conform.Middle(n.Bounds)))
		}
	}
	p.logged(all)
}

func (r *rig) mouseButtons(t *conform.Trial) {
	p := r.open(t, `<button oncontextmenu="log.push('right'); return false" ondblclick="log.push('double')">left</button>`)
	left, right, double := conform.Click("left"), conform.Click("left"), conform.Click("left")
	right.Button, double.Double = "right", true
	t.Do(p, left, right, double)
	p.logged("left,right,left,left,double")
}

func (r *rig) typing(t *conform.Trial) {
	p := r.open(t, `<label>Text <textarea id=box cols=100 rows=15 oninput="log.push(1)"></textarea></label>`)
	for _, text := range []string{`Plain, "quoted" <ASCII> & 12.50`, "Crème bru\u0302lée\u00a0à 5 €", "請求書 청구서", "👩\u200d💻 🇩🇪", strings.Repeat("0123456789 abcdefgh\n", 60)} {
		p.ask("log = []")
		t.Do(p, conform.SetText("Text", text))
		t.Equal("the text set", p.ask("box.value"), text)
		t.Equal("an input event fired", p.ask("log.length > 0"), "true")
		if len(text) > 100 {
			continue
		}
		keys := conform.SetText("Text", text)
		keys.Verb = screen.Keys
		t.Do(p, conform.SetText("Text", ""), keys)
		t.Equal("the text typed", p.ask("box.value"), text)
	}
}

func (r *rig) chords(t *conform.Trial) {
	const page = `<label>Text <input id=box value=ac></label>
		<script>onkeydown = e => { log.push((e.ctrlKey ? "Control+" : "") + e.key); if (e.ctrlKey || e.key == "F5") e.preventDefault() }</script>`
	p, other := r.open(t, page), r.open(t, page)
	t.Act(p, screen.Input{Verb: screen.Keys, At: screen.Place{Ref: p.find("textbox", "Text").Ref}, Chords: []string{"Control+s", "F5", "End", "ArrowLeft", "b"}})
	p.logged("Control+s,F5,End,ArrowLeft,b")
	t.Equal("the text", p.ask("box.value"), "abc")
	other.logged("")
}

func (r *rig) scroll(t *conform.Trial) {
	p := r.open(t, `<div style="width:9000px;height:9000px;background:repeating-linear-gradient(45deg,#fff 0 200px,#cde 0 400px)"></div>`)
	for _, step := range []struct {
		direction, position string
		pages               float64
	}{{"down", "scrollY / innerHeight", 3}, {"right", "scrollX / innerWidth", 3}, {"up", "scrollY / innerHeight", 0}, {"left", "scrollX / innerWidth", 0}} {
		t.Act(p, screen.Input{Verb: screen.Scroll, Direction: step.direction, Pages: 3})
		t.Eventually("pages from the start, after scrolling "+step.direction, func() any {
			pages, err := strconv.ParseFloat(p.ask(step.position), 64)
			t.Must(err)
			return math.Round(pages*2) / 2
		}, step.pages)
	}
	t.Refused(p, screen.Action{Input: screen.Input{Verb: screen.Scroll, Direction: "sideways", Pages: 1}}, screen.BadInput)
}

func (r *rig) drag(t *conform.Trial) {
	p := r.open(t, `<style>[role] { width: 200px; height: 80px; margin: 20px; background: #cde }</style>
		<div role=group aria-label=Card draggable=true ondragstart="event.dataTransfer.setData('text', 'card')">Card</div>
		<div role=group aria-label=Tray ondragover="return false" ondrop="log.push(event.dataTransfer.getData('text')); return false">Tray</div>
		<input id=level type=range aria-label=Level value=50 style="width:400px">`)
	t.Do(p, screen.Action{Input: screen.Input{Verb: screen.Drag}, Target: screen.Target{Role: "group", Name: "Card"}, ToTarget: screen.Target{Role: "group", Name: "Tray"}})
	t.Eventually("what was dropped", func() any { return p.ask("log") }, "card")
	slider := p.find("slider", "Level")
	end := conform.Middle(slider.Bounds)
	end.Point.X = slider.Bounds.Max.X - 1
	t.Act(p, screen.Input{Verb: screen.Drag, At: screen.Place{Ref: slider.Ref}, To: end})
	t.Equal("the slider", p.ask("level.value"), "100")
}

const notepad = `<label>Note <input oninput="log.push(this.value)"></label>`

func (r *rig) rapidFire(t *conform.Trial) {
	buttons, _ := numbered(10)
	p := r.open(t, buttons+notepad)
	var want []string
	for i := range 100 {
		want = append(want, strconv.Itoa(i%10+1))
		t.Do(p, conform.Click(want[i]))
	}
	for i := range 30 {
		want = append(want, fmt.Sprint("note ", i))
		t.Do(p, conform.SetText("Note", want[100+i]))
	}
	p.logged(strings.Join(want, ","))
}

// alternating returns n actions that click a button and type a note by turns,
// and the log that they leave.
func alternating(n int, author string) (actions []screen.Action, log []string) {
	for i := range n / 2 {
		button, note := strconv.Itoa(i+1), fmt.Sprint(author, i)
		actions, log = append(actions, conform.Click(button), conform.SetText("Note", note)), append(log, button, note)
	}
	return actions, log
}

func (r *rig) interference(t *conform.Trial) {
	buttons, _ := numbered(10)
	p, other := r.open(t, buttons+notepad), r.open(t, buttons+notepad)
	ours, ourLog := alternating(20, "ours")
	theirs, theirLog := alternating(20, "theirs")
	done := make(chan error, 1)
	go func() {
		_, err := screen.Driver{Screen: other}.Sequence(t.Context(), theirs...)
		done <- err
	}()
	t.Batch(p, ours...)
	t.Must(<-done)
	p.logged(strings.Join(ourLog, ","))
	other.logged(strings.Join(theirLog, ","))
}

func (r *rig) sequence(t *conform.Trial) {
	buttons, _ := numbered(5)
	p := r.open(t, buttons+notepad+"<button>4</button>")
	actions, log := alternating(10, "note")
	steps, err := screen.Driver{Screen: p}.Sequence(t.Context(), actions...)
	t.Equal("the error", screen.CodeOf(err), screen.Ambiguous)
	t.Equal("the error names the step", strings.Contains(err.Error(), "step 7 of 10"), true)
	t.Equal("steps reported", len(steps), 7)
	for i, step := range steps {
		t.Equal(fmt.Sprintf("step %d is reported as failed", i+1), step.Error != "", i == 6)
	}
	p.logged(strings.Join(log[:6], ","))
}

func (r *rig) revision(t *conform.Trial) {
	p := r.open(t, `<button>Go</button>`+notepad+`<select aria-label=Size><option>S<option>M</select><div style="height:3000px"></div>`)
	button, note, size := p.find("button", "Go"), p.find("textbox", "Note"), p.find("combobox", "Size")
	last := t.Snapshot(p).Revision
	for _, in := range []screen.Input{
		clickOn(button),
		{Verb: screen.SetText, At: screen.Place{Ref: note.Ref}, Text: "a"},
		{Verb: screen.Keys, Text: "b"},
		{Verb: screen.Select, At: screen.Place{Ref: size.Ref}, Text: "M"},
		{Verb: screen.Drag, At: screen.Place{Ref: button.Ref}, To: screen.Place{Ref: note.Ref}},
		{Verb: screen.Scroll, Direction: "down"},
	} {
		revision := t.Act(p, in)
		t.Equal("a new revision after "+string(in.Verb), revision > last, true)
		t.Equal("the snapshot's revision", t.Snapshot(p).Revision, revision)
		last = revision
	}
	p.logged("Go,a,ab")
}
