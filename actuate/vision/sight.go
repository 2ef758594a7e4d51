package vision

import (
	"cmp"
	"context"
	"image"
	"slices"

	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/actuate/vision/internal/ocr"
	"github.com/countersign/countersign/actuate/vision/internal/pixel"
)

// A sight answers questions about one screenshot.
type sight struct {
	shot   image.Image
	frame  *pixel.Frame
	reader *ocr.Engine
}

func newSight(shot image.Image, reader *ocr.Engine) *sight {
	return &sight{shot: shot, frame: pixel.NewFrame(shot), reader: reader}
}

// A kind is how the controls of a role are recognised.
type kind int

const (
	captioned kind = iota // by what is drawn on it: a button, link or heading
	field                 // by its label, since its content changes
	toggle                // by its label, which follows it
	region                // by its title, which lies inside
)

func kindOf(role string) kind {
	switch role {
	case "textbox", "searchbox", "combobox", "spinbutton", "listbox":
		return field
	case "checkbox", "radio", "switch":
		return toggle
	case "region", "group", "form", "dialog", "alertdialog", "table", "list", "navigation", "main":
		return region
	}
	return captioned
}

// A found is a control in a sight.
type found struct {
	sight  *sight
	role   string
	rung   string
	bounds image.Rectangle
	// evidence is what identified it from outside: its label, or its row.
	evidence image.Rectangle
	// caption, if set, is where to click: a box around a link may be a whole banner.
	caption image.Rectangle
}

func (f found) match() screen.Match {
	centre := pixel.Centre(cmp.Or(f.caption, f.bounds))
	return screen.Match{Place: screen.Place{Point: &centre}, Bounds: f.bounds, Rung: f.rung}
}

func (s *sight) find(ctx context.Context, t screen.Target) (found, error) {
	all, err := s.candidates(ctx, t)
	switch {
	case err != nil:
		return found{}, err
	case len(all) == 0:
		return found{}, screen.Errorf(screen.NoMatch, "saw no %s by template, OCR or landmarks", t)
	case len(all) > 1:
		return found{}, screen.Errorf(screen.Ambiguous, "%d places look like %s (by %s); name its row or region", len(all), t, all[0].rung)
	}
	return all[0], nil
}

// candidates returns everything that the highest rung to see anything sees.
func (s *sight) candidates(ctx context.Context, t screen.Target) ([]found, error) {
	if t.Index > 0 {
		return nil, screen.Errorf(screen.Ambiguous, "pixels cannot count namesakes that are out of view, so %s is refused; name its row instead", t)
	}
	recorded, err := recall(t)
	if err != nil {
		return nil, err
	}
	areas, err := s.areas(ctx, t)
	if err != nil {
		return nil, err
	}
	if t.Role == "row" || t.Role == "listitem" {
		var rows []found
		for _, area := range areas {
			rows = append(rows, found{sight: s, role: t.Role, rung: OCR, bounds: area})
		}
		return rows, nil
	}
	if len(t.Row) > 0 && len(areas) > 1 {
		return nil, screen.Errorf(screen.Ambiguous, "%d rows show %q; add a text that tells them apart", len(areas), t.Row)
	}
	if len(areas) == 0 {
		return nil, nil
	}
	if recorded.crop == nil && recorded.text == "" && len(recorded.landmarks) == 0 {
		return nil, screen.Errorf(screen.Unsupported, "pixels show no roles, and %s has neither a name nor a look; give it one", t)
	}
	for _, rung := range []struct {
		name   string
		search func(context.Context, memory, image.Rectangle) ([]found, error)
	}{{Template, s.byTemplate}, {OCR, s.byText}, {Landmark, s.byLandmarks}} {
		all, err := rung.search(ctx, recorded, areas[0])
		if err != nil {
			return nil, err
		}
		for i := range all {
			all[i].sight, all[i].role, all[i].rung = s, t.Role, rung.name
			if len(t.Row) > 0 {
				all[i].evidence = areas[0]
			}
		}
		if len(all) > 0 {
			return all, nil
		}
	}
	return nil, nil
}

// areas returns where the middle of a target may lie: its region, or each row
// that shows its texts.
func (s *sight) areas(ctx context.Context, t screen.Target) ([]image.Rectangle, error) {
	whole := s.frame.Rect
	if t.Within != nil {
		f, err := s.find(ctx, *t.Within)
		if err != nil {
			return nil, err
		}
		whole = f.bounds
	}
	if len(t.Row) == 0 {
		if t.Role == "row" || t.Role == "listitem" {
			return nil, screen.Errorf(screen.Unsupported, "pixels find a row by its texts; list them under row")
		}
		return []image.Rectangle{whole}, nil
	}
	if slices.ContainsFunc(t.Row, func(text string) bool { return fold(text) == "" }) {
		return nil, screen.Errorf(screen.BadInput, "%s has an empty row text; correct it", t)
	}
	// Every row has to be read for one text. Let that be the cheapest.
	first := slices.MinFunc(t.Row, func(a, b string) int { return s.cost(a, whole) - s.cost(b, whole) })
	cells, err := s.places(ctx, first, whole)
	if err != nil {
		return nil, err
	}
	var rows []image.Rectangle
	for _, cell := range cells {
		reach := cell.Dy() / 3
		row := image.Rect(whole.Min.X, cell.Min.Y-reach, whole.Max.X, cell.Max.Y+reach)
		if slices.ContainsFunc(rows, func(r image.Rectangle) bool { return pixel.Centre(cell).In(r) }) {
			continue
		}
		if missing, err := s.lacks(ctx, t.Row, row); err != nil {
			return nil, err
		} else if missing == "" {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// echoes returns where the fields are that the write itself typed into. A search
// box shows what was asked for, whichever record came up.
func (s *sight) echoes(ctx context.Context, typed []screen.Echo) (places []image.Rectangle, err error) {
	for _, e := range typed {
		if box := outline(s.frame, e.Bounds); !box.Empty() {
			places = append(places, box)
		}
		moved, err := s.candidates(ctx, e.Target)
		if err != nil && screen.CodeOf(err) == "" {
			return nil, err
		}
		for _, f := range moved {
			places = append(places, f.bounds)
		}
	}
	return places, nil
}

// check returns what satisfies a condition.
func (s *sight) check(ctx context.Context, c screen.Condition) (screen.Match, error) {
	c.Gone = false
	places := []found{{rung: OCR, bounds: s.frame.Rect}}
	// A banner has no name to be found by, so its words are sought everywhere.
	banner := (c.Target.Role == "status" || c.Target.Role == "alert") && c.Target.Name == "" && c.Target.Look == nil &&
		(len(c.Shows) > 0 || c.Contains != "")
	if !c.Target.IsZero() && !banner {
		var err error
		if places, err = s.candidates(ctx, c.Target); err != nil {
			return screen.Match{}, err
		}
	}
	echoes, err := s.echoes(ctx, c.Echoes)
	if err != nil {
		return screen.Match{}, err
	}
	for _, place := range places {
		// A check of the field itself is meant to read it.
		others := slices.DeleteFunc(slices.Clone(echoes), func(r image.Rectangle) bool { return pixel.Overlap(r, place.bounds) > 0.6 })
		s := &sight{frame: s.frame.Without(others), reader: s.reader}
		missing, err := s.lacks(ctx, c.Shows, place.bounds)
		if err != nil {
			return screen.Match{}, err
		}
		if missing != "" {
			continue
		}
		if ok, err := s.contains(ctx, c.Contains, place.bounds); ok || err != nil {
			return place.match(), err
		}
	}
	return screen.Match{}, screen.Errorf(screen.NoMatch, "could not read %s", c)
}
