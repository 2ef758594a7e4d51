package vision_test

import (
	"context"
	"fmt"
	"image"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/actuate/vision"
)

const (
	dark = `<style>html { color-scheme: dark }</style>`
	zoom = `<style>html { zoom: 1.25 }</style>`
	form = `<h3>Save</h3><p>Billing details</p>
		<p><label>Street <input id=street></label><p><label>City<br><input id=city></label>
		<p>All fields are required<p><button id=save>Save</button> <button id=all>Save all</button>`
)

func TestLadderGoesDownAsThePageDrifts(t *testing.T) {
	s := visit(t, form)
	save, street, city := s.record(named("button", "Save"), "Save"), s.record(named("textbox", "Street"), ""), s.record(named("textbox", "City"), "")
	for _, drift := range []struct{ style, rung string }{
		{`<style>body { margin: 61px 133px }</style>`, vision.Template}, {dark, vision.OCR}, {zoom, vision.OCR},
	} {
		s.show(drift.style + form)
		for _, target := range []screen.Target{save, street, city} {
			s.finds(target, drift.rung, target)
		}
	}
	for _, style := range []string{"", zoom} {
		s.show(style + strings.Replace(form, "City", "Town", 1))
		s.finds(city, vision.Landmark, named("textbox", "Town"))
	}
}

func TestWhatMerelyStandsInTheSamePlaceIsRefused(t *testing.T) {
	s := visit(t, form)
	save, city := s.record(named("button", "Save"), "Save"), s.record(named("textbox", "City"), "")
	s.show(strings.Replace(form, "id=save>Save", "id=save>Send", 1)).refuses(save, screen.NoMatch)
	// With a field put in between, the landmarks above and below disagree.
	s.show(strings.Replace(form, "<label>City", "<label>Floor<br><input></label><p><label>Town", 1)).refuses(city, screen.NoMatch)
	s.show(form+`<div style="position: fixed; inset: 0; background: #0009"></div>`).refuses(save, screen.Covered)

	const wide = `<button style="width: 400px; padding: 16px; border: 0; background: navy; color: white">Pay %d</button>`
	pay := s.show(fmt.Sprintf(wide, 180)).record(named("button", "Pay 180"), "Pay 180")
	s.show(fmt.Sprintf(wide, 130)).refuses(pay, screen.NoMatch)

	open := s.show(`<a href=#>Open</a>`).record(named("link", "Open"), "Open")
	s.show(`<a href=#>Open all</a>`).refuses(open, screen.NoMatch)
}

func TestAmbiguityIsARefusalOnEveryRung(t *testing.T) {
	s := visit(t, form)
	save, street := s.record(named("button", "Save"), "Save"), s.record(named("textbox", "Street"), "")
	const twins = `<p><button>Save</button><p><label>Street <input></label>`
	for _, style := range []string{"", dark} {
		s.show(style + form + twins)
		s.refuses(save, screen.Ambiguous)
		s.refuses(street, screen.Ambiguous)
	}
	s.refuses(screen.Target{Role: "button", Name: "Save", Index: 1}, screen.Ambiguous)
	s.refuses(screen.Target{Role: "button"}, screen.Unsupported)
}

func TestIconIsFoundByLandmarksOnlyWhileItKeepsItsShape(t *testing.T) {
	page := func(path string) string {
		return `<p>Attachments</p><svg role=button aria-label=Add width=24 height=24><path fill=currentColor d="` + path + `"/></svg><p>Nothing attached yet`
	}
	const plus, arrow = "M10 2h4v8h8v4h-8v8h-4v-8h-8v-4h8z", "M2 2L22 12L2 22z"
	s := visit(t, page(plus))
	add := s.record(named("button", "Add"), "")
	s.show(dark+page(plus)).finds(add, vision.Landmark, add)
	s.show(dark+page(arrow)).refuses(add, screen.NoMatch)
}

func table(rows ...string) string {
	page := "<table>"
	for _, row := range rows {
		name, number, _ := strings.Cut(row, "|")
		page += fmt.Sprintf(`<tr><td>%s<td>%s<td><a id=%[2]s href=#>Open</a>`, name, number)
	}
	return page + "</table>"
}

func TestRowIsFoundByAllItsTexts(t *testing.T) {
	s := visit(t, table("Ann Lee|A-204817", "Bo Chen|A-310552"))
	open := s.record(named("link", "Open", "Ann Lee", "A-204817"), "Open")
	s.show(table("Ann Lee|A-204317", "Mary Ann Lee|A-2048170", "Ann Lee|A-204817")).finds(open, vision.Template, open)
	s.show(table("Ann Lee|A-204317", "Mary Ann Lee|A-204817")).refuses(open, screen.NoMatch)
	// Only one of the two links looks as recorded, and still the row is in doubt.
	s.show(`<style>tr:first-child { background: #bbb }</style>`+table("Ann Lee|A-204817", "Ann Lee|A-204817")).refuses(open, screen.Ambiguous)
}

// A restless screen changes just after its first screenshot.
type restless struct {
	screen.Screen
	change func()
}

func (r *restless) Capture(ctx context.Context) (image.Image, error) {
	shot, err := r.Screen.Capture(ctx)
	r.change()
	r.change = func() {}
	return shot, err
}

func TestRowsReorderedWhileTheyAreRead(t *testing.T) {
	s := visit(t, table("Ann Lee|A-204817", "Ann Lee|A-204317"))
	open := s.record(named("link", "Open", "A-204817"), "Open")
	swap := func() { s.eval(`document.querySelector("tbody").append(document.querySelector("tr"))`) }
	_, err := shared.ladder.Driver(&restless{s.page, swap}, s.driver(shared.ladder).Timeout).Sequence(t.Context(), do(screen.Click, open, ""))
	require.NoError(t, err)
	assert.Equal(t, "A-204817", s.eval("log"))
}

func TestChecksReadExactly(t *testing.T) {
	still := visit(t, `<p>Recent: Bo Chen<section style="border: 1px solid; padding: 12px"><h4>Customer</h4>
		<p>Name: Mary Ann Lee<p>Invoice INV-10 for -12.50 was saved.<p><code style="font-size: 16px">Acme Tool Works</code></section>`).still()
	customer := named("region", "Customer")
	for _, c := range []screen.Condition{
		{Shows: []string{"Mary Ann Lee", "Bo Chen"}}, {Target: customer, Shows: []string{"Mary Ann Lee", "Acme Tool Works"}},
		{Contains: "INV-10"}, {Contains: "was saved"}, {Target: screen.Target{Role: "status"}, Contains: "for -12.50"},
	} {
		assert.NoError(t, still.Check(t.Context(), c), c)
	}
	for _, c := range []screen.Condition{
		{Shows: []string{"Ann Lee"}}, {Shows: []string{"Mary Ann Lea"}}, {Target: customer, Shows: []string{"Bo Chen"}},
		{Contains: "INV-1"}, {Contains: "12.50"},
	} {
		assert.Equal(t, screen.NoMatch, screen.CodeOf(still.Check(t.Context(), c)), c)
	}
}

func TestNoLetterIsLostToAnyTypeSize(t *testing.T) {
	s := visit(t, "")
	for _, font := range []string{"20px DejaVu Sans", "bold 22px DejaVu Sans", "bold 34px DejaVu Sans", "16px DejaVu Sans Mono"} {
		still := s.show(`<div style="font: ` + font + `; line-height: 2">MRN-204817<br>DE-5521<br>Omar Ann Lee</div>`).still()
		assert.NoError(t, still.Check(t.Context(), screen.Condition{Shows: []string{"MRN-204817", "DE-5521", "Omar Ann Lee"}}), font)
		for _, part := range []string{"RN-204817", "E-5521", "Ann Lee"} {
			assert.Error(t, still.Check(t.Context(), screen.Condition{Shows: []string{part}}), "%s in %s", part, font)
		}
	}
}

func TestVisionOnlyWriteNeedsNoRecording(t *testing.T) {
	s := visit(t, `<style>input, select, textarea { font: inherit }</style><p>Order A-77<form onsubmit="document.body.append('Saved'); return false">
		<p><label>Amount <input id=amount value=99></label>
		<p><label>Reason <select id=reason><option>Damaged<option>Late delivery<option>Lost</select></label>
		<p><label>Note<br><textarea id=note cols=24></textarea></label>
		<p><label><input type=checkbox id=urgent> Urgent</label> <p><label><input type=radio id=post> By post</label>
		<p><button id=save>Save</button></form>`)
	commit := do(screen.Click, named("button", "Save"), "")
	commit.Commit = true
	const note = "The parcel came two weeks after it was due"
	report := s.driver(shared.ladder).Write(t.Context(), screen.Script{
		Actions: []screen.Action{
			{Input: screen.Input{Verb: screen.Check}, Condition: screen.Condition{Shows: []string{"Order A-77"}}},
			do(screen.SetText, named("textbox", "Amount"), "1200.50"), do(screen.Select, named("combobox", "Reason"), "Late delivery"),
			do(screen.SetText, named("textbox", "Note"), note),
			do(screen.SetChecked, named("checkbox", "Urgent"), "true"), do(screen.SetChecked, named("radio", "By post"), "true"), commit,
		},
		Ack: &screen.Condition{Shows: []string{"Saved"}},
	})
	require.Equal(t, actuate.Acknowledged, report.Delivery, report.Detail)
	assert.Equal(t, "1200.50,Late delivery,"+note+",true,true", s.eval("[amount.value, reason.value, note.value, urgent.checked, post.checked]"))
	for _, step := range report.Steps {
		assert.Equal(t, vision.OCR, step.Rung)
		assert.False(t, step.Healed, "with no image, OCR is the first rung")
	}
}

func TestReadBackSeesAMangledValue(t *testing.T) {
	s := visit(t, `<label>Amount <input id=amount maxlength=5 style="font: inherit"></label>`)
	d := s.driver(shared.ladder)
	m, err := s.once(d).Find(t.Context(), named("textbox", "Amount"))
	require.NoError(t, err)
	_, err = d.Screen.Act(t.Context(), screen.Input{Verb: screen.SetText, At: m.Place, Text: "1200.50"})
	require.NoError(t, err)
	assert.Equal(t, screen.Mismatch, screen.CodeOf(s.once(d).ReadBack(t.Context(), m, "1200.50")))
	s.show(`<label>Balance <input value=1200.50 style="font: inherit"></label>`)
	assert.Equal(t, screen.StaleRef, screen.CodeOf(s.once(d).ReadBack(t.Context(), m, "1200.50")))
}

func TestTreeComesFirstAndOnlyRecordedTargetsHeal(t *testing.T) {
	s := visit(t, form)
	save := s.record(named("button", "Save"), "Save")
	ladder := vision.New(vision.Options{})
	defer ladder.Close()
	steps, err := s.show(dark+form).driver(ladder).Sequence(t.Context(), do(screen.Click, save, ""))
	require.NoError(t, err)
	assert.Equal(t, screen.Accessibility, steps[0].Rung)
	assert.False(t, steps[0].Healed)

	s.show(strings.Replace(form, "id=save", `id=save aria-label="Keep changes"`, 1))
	_, err = s.once(s.driver(ladder)).Find(t.Context(), named("button", "Save"))
	assert.Equal(t, screen.NoMatch, screen.CodeOf(err))
	steps, err = s.driver(ladder).Sequence(t.Context(), do(screen.Click, save, ""))
	require.NoError(t, err)
	assert.Equal(t, vision.Template, steps[0].Rung)
	assert.True(t, steps[0].Healed)
	assert.Equal(t, "save", s.eval("log"))
	var report actuate.Report
	ladder.AddHeals(t.Context(), &report)
	require.Len(t, report.Heals, 1)
	assert.Equal(t, "Keep changes", report.Heals[0].Now)

	// OCR would read this as Ann Muller. The tree knows better, and is believed.
	_, err = s.show(`<p>Ann Müller`).once(s.driver(ladder)).Check(t.Context(), screen.Condition{Shows: []string{"Ann Muller"}})
	assert.Equal(t, screen.NoMatch, screen.CodeOf(err))
}

func TestCanvasIsWorkedByPixelsWithoutBeingAsked(t *testing.T) {
	s := visit(t, `<canvas id=app width=500 height=200 onclick="hit = [event.offsetX, event.offsetY]"></canvas><script>
		const c = app.getContext("2d"); c.font = "16px DejaVu Sans"; c.fillText("Order A-77", 20, 30)
		c.fillStyle = "navy"; c.fillRect(200, 100, 120, 40); c.fillStyle = "white"; c.fillText("Approve", 226, 126)</script>`)
	ladder := vision.New(vision.Options{})
	defer ladder.Close()
	commit := do(screen.Click, screen.Target{Look: &screen.Look{Text: "Approve"}}, "")
	commit.Commit = true
	report := s.driver(ladder).Write(t.Context(), screen.Script{Actions: []screen.Action{
		{Input: screen.Input{Verb: screen.Check}, Condition: screen.Condition{Shows: []string{"Order A-77"}}}, commit,
	}})
	require.Equal(t, actuate.Unknown, report.Delivery, report.Detail)
	assert.Equal(t, "true", s.eval("hit[0] > 200 && hit[0] < 320 && hit[1] > 100 && hit[1] < 140"))
}

func TestHealedLookIsFoundByTemplate(t *testing.T) {
	s := visit(t, form)
	city := s.record(named("textbox", "City"), "")
	ladder := vision.New(vision.Options{Only: true})
	defer ladder.Close()
	m, err := s.show(dark+form).once(s.driver(ladder)).Find(t.Context(), city)
	require.NoError(t, err)
	assert.True(t, m.Healed)
	var report actuate.Report
	ladder.AddHeals(t.Context(), &report)
	require.Len(t, report.Heals, 1)
	city.Look = &screen.Look{PNG: report.Images[1].PNG, Box: report.Heals[0].Box}
	s.finds(city, vision.Template, city)
}

func TestSearchBoxIsNoIdentity(t *testing.T) {
	const box = `<p><label>Search <input value=INV-7 style="font: inherit"></label>`
	s := visit(t, box+"<p>INV-8")
	search := named("textbox", "Search")
	c := screen.Condition{Shows: []string{"INV-7"}}
	require.NoError(t, s.still().Check(t.Context(), c))
	c.Echoes = []screen.Echo{{Target: search, Text: "INV-7", Bounds: s.node(search).Bounds}}
	assert.Equal(t, screen.NoMatch, screen.CodeOf(s.still().Check(t.Context(), c)))
	assert.Equal(t, screen.NoMatch, screen.CodeOf(s.show("<p>INV-8<p>Results"+box).still().Check(t.Context(), c)), "the box has moved")
	assert.NoError(t, s.show(box+"<p>INV-7").still().Check(t.Context(), c))
}

func TestPixelsDoNotOverruleTheTreeAboutARow(t *testing.T) {
	s := visit(t, table("Ann Lee|A-204817"))
	open := s.record(named("link", "Open", "Ann Lee"), "Open")
	// The zero-width space stands for any difference that OCR cannot see.
	s.show(table("Ann L&#8203;ee|A-204817")).finds(open, vision.Template, named("link", "Open"))
	ladder := vision.New(vision.Options{})
	defer ladder.Close()
	_, err := s.once(s.driver(ladder)).Find(t.Context(), open)
	assert.Equal(t, screen.NoMatch, screen.CodeOf(err))
	_, err = s.once(s.driver(ladder)).Check(t.Context(), screen.Condition{Target: open})
	assert.Equal(t, screen.NoMatch, screen.CodeOf(err))

	s.show(strings.Replace(table("Ann Lee|A-204817"), "<a ", `<a aria-label="Show" `, 1))
	m, err := s.once(s.driver(ladder)).Find(t.Context(), open)
	require.NoError(t, err)
	assert.True(t, m.Healed)
}

func TestTreeIsEnoughWithoutTesseract(t *testing.T) {
	s := visit(t, form)
	city := s.record(named("textbox", "City"), "")
	t.Setenv("PATH", t.TempDir())
	gone := screen.Condition{Target: city, Gone: true}
	assert.NoError(t, s.show("<p>Done").driver(vision.New(vision.Options{})).Wait(t.Context(), gone))
}

func TestMissingTesseractSaysWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	assert.ErrorContains(t, vision.New(vision.Options{}).Start(), "apt install tesseract-ocr")
}
