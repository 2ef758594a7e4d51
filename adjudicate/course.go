package adjudicate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A course is an item with the difference that each of its steps makes.
type course struct {
	key, blocked string
	steps        []stepDiff
}

type stepDiff struct {
	name    string
	foreign bool
	// gone and made are the records that the step replaces, and those it leaves.
	gone, made []located
}

func (s stepDiff) addTo(d difference, sign int) {
	for _, at := range s.gone {
		d.add(at, -sign)
	}
	for _, at := range s.made {
		d.add(at, sign)
	}
}

// plotter plays the work on the state before it.
type plotter struct {
	before state
	// indexes finds records by surface and columns, then by those columns' cells.
	indexes map[string]map[packed][]packed
	// latest maps a record of the state before to its newest version.
	latest map[located]packed
	// inserted holds the current item's own records.
	inserted []located
}

func plot(work Work, before state) ([]course, error) {
	p := plotter{before: before, indexes: map[string]map[packed][]packed{}, latest: map[located]packed{}}
	var courses []course
	items := append(slices.Clip(work.Items), Item{Key: "closing", Steps: work.Closing})
	for i, item := range items {
		items[i] = Item{} // a course is far smaller than its item
		c := course{key: item.Key, blocked: item.Blocked}
		p.inserted = nil
		for _, step := range item.Steps {
			s := stepDiff{name: step.Name, foreign: step.Foreign}
			for _, change := range step.Changes {
				if err := p.play(change, &s); err != nil {
					return nil, fmt.Errorf("the state before the run does not fit the source: %s of %s: %s: %w", step.Name, item.Key, change.Surface, err)
				}
			}
			c.steps = append(c.steps, s)
		}
		courses = append(courses, c)
	}
	return courses, nil
}

func (p *plotter) play(change Change, into *stepDiff) error {
	s := p.before[change.Surface]
	if s == nil {
		return errors.New("no such surface")
	}
	for _, row := range []Row{change.Where, change.Set} {
		for column := range row {
			if !slices.Contains(s.columns, column) {
				return fmt.Errorf("no column %s", column)
			}
		}
	}
	made := func(cells []string) located {
		for i, column := range s.columns {
			if value, set := change.Set[column]; set {
				cells[i] = value
			}
		}
		into.made = append(into.made, located{change.Surface, pack(cells)})
		return into.made[len(into.made)-1]
	}
	if change.Where == nil {
		p.inserted = append(p.inserted, made(make([]string, len(s.columns))))
		return nil
	}
	columns := slices.Sorted(maps.Keys(change.Where))
	var cells []string
	for _, column := range columns {
		cells = append(cells, change.Where[column])
	}
	wanted := pack(cells)
	for i, at := range p.inserted {
		if at.surface == change.Surface && s.project(at.record, columns) == wanted {
			into.gone = append(into.gone, at)
			p.inserted[i] = made(at.record.cells())
			return nil
		}
	}
	found := p.index(change.Surface, columns)[wanted]
	if len(found) != 1 {
		return fmt.Errorf("%d records match %v", len(found), change.Where)
	}
	original := located{change.Surface, found[0]}
	current, updated := p.latest[original]
	if !updated {
		current = original.record
	}
	into.gone = append(into.gone, located{change.Surface, current})
	p.latest[original] = made(current.cells()).record
	return nil
}

func (p *plotter) index(name string, columns []string) map[packed][]packed {
	id := name + "\x00" + strings.Join(columns, "\x00")
	if p.indexes[id] == nil {
		p.indexes[id] = map[packed][]packed{}
		for record, n := range p.before[name].records {
			key := p.before[name].project(record, columns)
			p.indexes[id][key] = append(p.indexes[id][key], slices.Repeat([]packed{record}, n)...)
		}
	}
	return p.indexes[id]
}

func (s *surface) project(record packed, columns []string) packed {
	cells, chosen := record.cells(), make([]string, len(columns))
	for i, column := range columns {
		if at := slices.Index(s.columns, column); at < len(cells) {
			chosen[i] = cells[at]
		}
	}
	return pack(chosen)
}

// claim removes from d the longest prefix of the course that d contains, and
// returns its length. Updates overwrite each other, so prefixes are compared
// whole: after two steps, the first one's record may no longer exist.
func (c course) claim(d difference) int {
	prefix := difference{}
	for _, s := range c.steps {
		s.addTo(prefix, 1)
	}
	done := len(c.steps)
	for ; !d.contains(prefix); done-- {
		c.steps[done-1].addTo(prefix, -1)
	}
	for at, n := range prefix {
		d.add(at, -n)
	}
	return done
}

// writes counts the run's own writes among the first n steps.
func (c course) writes(n int) (count int) {
	for _, s := range c.steps[:n] {
		if !s.foreign {
			count++
		}
	}
	return count
}
