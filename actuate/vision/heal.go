package vision

import (
	"context"
	"slices"

	"github.com/countersign/countersign/actuate/screen"
)

// A Heal says that a target was found below its first rung, and how it looks now.
type Heal struct {
	// Was is the target as the workflow has it, and Now as it would be recorded today.
	Was, Now screen.Target
	Rung     string
}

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
	if len(s.target.Look.PNG) > 0 && !slices.ContainsFunc(l.heals, func(h sighting) bool { return h.target.Look.Asset == s.target.Look.Asset }) {
		l.heals = append(l.heals, s)
	}
}

// Heals describes the heals so far, one for each recorded image. They are
// proposals: the ladder itself goes on using what was sealed.
func (l *Ladder) Heals(ctx context.Context) ([]Heal, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var heals []Heal
	for _, h := range l.heals {
		s, was := h.found.sight, h.target.Look
		// Only the old landmarks are measured anew. A new one might be a customer's name.
		var marks []screen.Landmark
		for _, mark := range was.Landmarks {
			places, err := s.places(ctx, mark.Text, s.frame.Rect)
			if err != nil {
				return nil, err
			}
			if len(places) == 1 {
				marks = append(marks, screen.Landmark{Text: mark.Text, Box: places[0]})
			}
		}
		f := h.found
		if f.rung == Landmark {
			// The field has lost its label; the text now nearest takes its place in the image.
			f.evidence = slices.MinFunc(slices.DeleteFunc(slices.Clone(s.frame.Layout().Phrases), f.bounds.Overlaps), nearer(f.bounds))
		}
		look, err := s.look(f, was.Text, marks)
		if err != nil {
			return nil, err
		}
		look.Asset = was.Asset
		now := h.target
		now.Name, now.Look = h.name, look
		heals = append(heals, Heal{Was: h.target, Now: now, Rung: h.found.rung})
	}
	return heals, nil
}
