package vision

import (
	"context"
	"image"
	"slices"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/actuate/screen"
)

// A sighting is a heal that has not been described yet, which is slow.
type sighting struct {
	target screen.Target
	name   string
	found  found
}

// note keeps the first heal of each recorded image.
func (l *Ladder) note(s sighting) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if look := s.target.Look; len(look.PNG) > 0 && !slices.Contains(l.healed, look.Asset) {
		l.healed, l.sightings = append(l.healed, look.Asset), append(l.sightings, s)
	}
}

// AddHeals adds to a report the heals since the last call, each with its before
// and after image. They are proposals: the ladder goes on using what was sealed.
func (l *Ladder) AddHeals(ctx context.Context, report *actuate.Report) {
	l.mu.Lock()
	sightings := l.sightings
	l.sightings = nil
	l.mu.Unlock()
	for _, s := range sightings {
		heal, crop, err := s.describe(ctx)
		if err != nil {
			continue // the step still says that it healed, and a write must not fail for this
		}
		before, after := heal.Images()
		report.Heals = append(report.Heals, heal)
		report.Images = append(report.Images, actuate.Image{Name: before, PNG: s.target.Look.PNG}, actuate.Image{Name: after, PNG: crop})
	}
}

func (h sighting) describe(ctx context.Context) (heal actuate.Heal, crop []byte, err error) {
	f, s, was := h.found, h.found.sight, h.target.Look
	// Only the old landmarks are measured anew. A new one might be a customer's name.
	var marks []screen.Landmark
	for _, mark := range was.Landmarks {
		places, err := s.places(ctx, mark.Text, s.frame.Rect)
		if err != nil {
			return heal, nil, err
		}
		if len(places) == 1 {
			marks = append(marks, screen.Landmark{Text: mark.Text, Box: places[0]})
		}
	}
	if around := slices.DeleteFunc(slices.Clone(s.frame.Layout().Phrases), f.bounds.Overlaps); f.rung == Landmark && len(around) > 0 {
		// The field has lost its label; the text now nearest takes its place in the image.
		f.evidence = slices.MinFunc(around, nearer(f.bounds))
	}
	look, err := s.look(f, was.Text, marks)
	if err != nil {
		return heal, nil, err
	}
	heal = actuate.Heal{Asset: was.Asset, Rung: f.rung, Box: look.Box, Landmarks: map[string]image.Rectangle{}}
	for _, mark := range look.Landmarks {
		heal.Landmarks[mark.Text] = mark.Box
	}
	if h.name != h.target.Name {
		heal.Was, heal.Now = h.target.Name, h.name
	}
	return heal, look.PNG, nil
}
