package propose

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/countersign/countersign/oracle"
)

// A follower holds one oracle's records, and finds what changes in them.
type follower struct {
	name   string
	oracle oracle.Oracle
	// skips reports a surface that is not watched.
	skips   func(surface string) bool
	state   State
	version string
	// places finds a record of a surface by its key. It is made when the feed first needs it.
	places map[string]map[string]int
}

func (f *follower) start(ctx context.Context) error {
	if _, err := f.rescan(ctx, nil); err != nil {
		return err
	}
	// What a feed has so far is partly in the scan already, so its old values are not known.
	_, err := f.look(ctx)
	return err
}

func (f *follower) hasFeed() bool {
	_, has := f.oracle.(oracle.Feed)
	return has
}

// look returns what has changed since the last look, in groups: a transaction
// each with a feed, and otherwise one.
func (f *follower) look(ctx context.Context) ([][]change, error) {
	if feed, has := f.oracle.(oracle.Feed); has {
		return f.follow(ctx, feed)
	}
	if versioner, ok := f.oracle.(oracle.Versioner); ok {
		version, err := versioner.Version(ctx)
		if err != nil || version != "" && version == f.version {
			return nil, err
		}
		f.version = version
	}
	changes, err := f.rescan(ctx, nil)
	return [][]change{changes}, err
}

// rescan reads the surfaces that only names again, or with nil all of them.
func (f *follower) rescan(ctx context.Context, only map[string]string) ([]change, error) {
	wanted := func(t Table) bool {
		_, named := only[t.Surface.Name]
		return only == nil || named
	}
	var now State
	err := f.oracle.Scan(ctx, func(s oracle.Surface) func(oracle.Record) {
		t, i := Table{Oracle: f.name, Surface: s}, len(now)
		if s.Derived || f.skips(t.name()) || !wanted(t) {
			return nil
		}
		now = append(now, t)
		return func(r oracle.Record) { now[i].Records = append(now[i].Records, slices.Clone(r)) }
	})
	if err != nil {
		return nil, fmt.Errorf("reading oracle %s: %w", f.name, err)
	}
	if f.state == nil {
		f.state, f.places = now, map[string]map[string]int{}
		return nil, nil
	}
	var was, kept State
	for _, t := range f.state {
		if wanted(t) {
			was = append(was, t)
			delete(f.places, t.Surface.Name)
		} else {
			kept = append(kept, t)
		}
	}
	f.state = append(kept, now...)
	return Observation{Before: was, After: now}.changes(), nil
}

func (f *follower) follow(ctx context.Context, feed oracle.Feed) (groups [][]change, err error) {
	touches, err := feed.Touched(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading oracle %s: %w", f.name, err)
	}
	groupOf := map[string]int{}
	add := func(transaction string, c change) {
		if _, begun := groupOf[transaction]; !begun || transaction == "" {
			groupOf[transaction], groups = len(groups), append(groups, nil)
		}
		groups[groupOf[transaction]] = append(groups[groupOf[transaction]], c)
	}
	stale := f.staleIn(touches)
	for _, touch := range touches {
		if _, isStale := stale[touch.Surface]; !isStale && stale != nil {
			if c, changed := f.apply(touch); changed {
				add(touch.Transaction, c)
			}
		}
	}
	if stale != nil && len(stale) == 0 {
		return groups, nil
	}
	changes, err := f.rescan(ctx, stale)
	for _, c := range changes {
		add(stale[c.table.Surface.Name], c)
	}
	return groups, err
}

// staleIn returns the surfaces of which the feed does not tell all, each with its
// transaction if only one touched it. It returns nil if that is every surface.
func (f *follower) staleIn(touches []oracle.Touch) map[string]string {
	stale := map[string]string{}
	for _, touch := range touches {
		if touch.Everything {
			return nil
		}
		told := touch.Op == oracle.Delete && len(touch.Key) > 0 || touch.Op != "" && touch.Values != nil
		if !told && !f.skips(Table{Oracle: f.name, Surface: oracle.Surface{Name: touch.Surface}}.name()) {
			stale[touch.Surface] = touch.Transaction
		}
	}
	for _, touch := range touches {
		if only, isStale := stale[touch.Surface]; isStale && only != touch.Transaction {
			stale[touch.Surface] = ""
		}
	}
	return stale
}

// apply makes one change of the feed to the records that are held.
func (f *follower) apply(touch oracle.Touch) (c change, changed bool) {
	at := slices.IndexFunc(f.state, func(t Table) bool { return t.Surface.Name == touch.Surface })
	if at < 0 {
		return c, false
	}
	t := &f.state[at]
	var key oracle.Record
	for _, term := range touch.Key {
		key = append(key, oracle.Cell{Column: term.Column, Text: term.Text})
	}
	places, id := f.placesIn(*t), keyOf(*t, key)
	place, held := places[id]
	c = change{table: *t}
	if held = held && key != nil; held {
		c.before = t.Records[place]
	}
	if touch.Op != oracle.Delete {
		c.after = slices.Clone(touch.Values)
		for _, cell := range c.before {
			if !slices.ContainsFunc(touch.Values, func(v oracle.Cell) bool { return v.Column == cell.Column }) {
				c.after = append(c.after, cell)
			}
		}
	}
	switch last := len(t.Records) - 1; {
	case held && c.after == nil:
		places[keyOf(*t, t.Records[last])] = place
		delete(places, id)
		t.Records[place] = t.Records[last]
		t.Records = t.Records[:last]
	case held:
		t.Records[place] = c.after
	case c.after != nil:
		places[id], t.Records = last+1, append(t.Records, c.after)
	}
	c.columns = Observation{}.differing(c)
	return c, len(c.columns) > 0 || c.before == nil && c.after != nil
}

func (f *follower) placesIn(t Table) map[string]int {
	if f.places[t.Surface.Name] == nil {
		f.places[t.Surface.Name] = map[string]int{}
		for i, r := range t.Records {
			f.places[t.Surface.Name][keyOf(t, r)] = i
		}
	}
	return f.places[t.Surface.Name]
}

func keyOf(t Table, r oracle.Record) (id string) {
	for _, column := range t.Surface.Key {
		id += strconv.Quote(r.Cell(column).Text)
	}
	return id
}
