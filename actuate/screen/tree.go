package screen

import (
	"cmp"
	"context"
	"image"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Tree is the [Finder] that reads the accessibility tree. Its views are snapshots.
type Tree struct{}

// Observe takes a snapshot.
func (Tree) Observe(ctx context.Context, s Screen) (View, error) {
	snap, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	if snap.Failure != "" {
		return nil, Errorf(Failed, "%s", snap.Failure)
	}
	return snap, nil
}

// Resolve returns the one node that t describes.
func (s *Snapshot) Resolve(t Target) (Node, error) {
	i, err := s.resolve(t)
	if err != nil {
		return Node{}, err
	}
	return s.Nodes[i], nil
}

// Find implements [View].
func (s *Snapshot) Find(_ context.Context, t Target) (Match, error) {
	i, err := s.resolve(t)
	if err != nil {
		return Match{}, err
	}
	return s.match(i), nil
}

// Check implements [View].
func (s *Snapshot) Check(_ context.Context, c Condition) (Match, error) {
	if c.Target.IsZero() {
		if at, ok := satisfies(s.Nodes, c); ok {
			return s.quote(at), nil
		}
	} else {
		found, err := s.candidates(c.Target)
		if err != nil {
			return Match{}, err
		}
		for _, i := range found {
			if _, ok := satisfies(s.subtree(i), c); ok {
				return s.quote(i), nil
			}
		}
	}
	c.Gone = false
	if s.Capped {
		return Match{}, Errorf(Ambiguous, "the screen is too large to read whole, and %s may be in the rest; open a narrower view", c)
	}
	return Match{}, Errorf(NoMatch, "found no %s", strings.Replace(c.String(), "the screen", "screen", 1))
}

// ReadBack implements [View].
func (s *Snapshot) ReadBack(_ context.Context, m Match, want string) error {
	i := slices.IndexFunc(s.Nodes, func(n Node) bool { return n.Ref == m.Place.Ref })
	if i < 0 {
		return Errorf(StaleRef, "the field is no longer on screen")
	}
	n := s.Nodes[i]
	got := n.Value
	switch n.Role {
	case "checkbox", "radio", "switch", "menuitemcheckbox":
		got = strconv.FormatBool(n.Checked)
	}
	if n.Secret {
		return Errorf(BadInput, "%s %q hides its text, so it cannot be read back; give it a secret reference", n.Role, n.Name)
	}
	if got != strings.ReplaceAll(want, "\r\n", "\n") {
		return Errorf(Mismatch, "%s %q reads %q, not %q", n.Role, n.Name, got, want)
	}
	return nil
}

func (s *Snapshot) match(i int) Match {
	n := s.Nodes[i]
	return Match{
		Place: Place{Ref: n.Ref}, Bounds: n.Bounds, Rung: Accessibility,
		InDialog: s.nearest(i, "dialog", "alertdialog") >= 0,
	}
}

// quote is match, with the node's words.
func (s *Snapshot) quote(i int) Match {
	m := s.match(i)
	if s.Nodes[i].Parent >= 0 { // the whole screen is no quotation
		m.Says = cmp.Or(prose(s.subtree(i)), normal(s.Nodes[i].Name))
	}
	return m
}

// prose joins static text, which markup splits into several nodes.
func prose(nodes []Node) string {
	var texts []string
	for _, n := range nodes {
		if n.Role == "text" {
			texts = append(texts, n.Name)
		}
	}
	return normal(strings.Join(texts, " "))
}

func (s *Snapshot) resolve(t Target) (int, error) {
	if s.Capped {
		return 0, Errorf(Ambiguous, "the screen is too large to read whole, so %s may have a namesake; open a narrower view", t)
	}
	found, err := s.candidates(t)
	switch {
	case err != nil:
		return 0, err
	case len(found) == 0:
		return 0, Errorf(NoMatch, "found no %s%s", t, s.alternatives(t))
	case len(found) > 1:
		return 0, Errorf(Ambiguous, "%d controls match %s; name its row or region, or give an index", len(found), t)
	}
	return found[0], nil
}

// alternatives names a few controls of the wanted role, to show up a misspelling.
func (s *Snapshot) alternatives(t Target) string {
	var names []string
	for _, n := range s.Nodes {
		if name := normal(n.Name); n.Role == t.Role && name != "" && len(names) < 6 && !slices.Contains(names, strconv.Quote(name)) {
			names = append(names, strconv.Quote(name))
		}
	}
	if len(names) == 0 || slices.Contains(names, strconv.Quote(normal(t.Name))) {
		return ""
	}
	return "; that role has " + strings.Join(names, ", ")
}

func (s *Snapshot) candidates(t Target) ([]int, error) {
	if t.Role == "" && t.Name == "" {
		return nil, Errorf(NoMatch, "%s has neither role nor name, so the accessibility tree cannot find it", t)
	}
	if t.Index < 0 || slices.ContainsFunc(t.Row, func(text string) bool { return normal(text) == "" }) {
		return nil, Errorf(BadInput, "%s has an empty row text or a negative index; correct it", t)
	}
	from, to := 0, len(s.Nodes)
	if t.Within != nil {
		region, err := s.resolve(*t.Within)
		if err != nil {
			return nil, err
		}
		from, to = region+1, region+len(s.subtree(region))
	}
	name := normal(t.Name)
	var found []int
	for i := from; i < to; i++ {
		n := s.Nodes[i]
		if t.Role != "" && n.Role != t.Role || t.Name != "" && normal(n.Name) != name {
			continue
		}
		// A button and the text on it are one control.
		if t.Role == "" && n.Parent >= 0 && normal(s.Nodes[n.Parent].Name) == name {
			continue
		}
		if len(t.Row) == 0 || s.rowShows(i, t.Row) {
			found = append(found, i)
		}
	}
	if t.Index == 0 {
		return found, nil
	}
	if t.Index > len(found) {
		return nil, nil
	}
	// A desktop toolkit gives no position to what is scrolled away.
	if len(found) > 1 && slices.ContainsFunc(found, func(i int) bool { return s.Nodes[i].Bounds == image.Rectangle{} }) {
		return nil, Errorf(Ambiguous, "a namesake of %s is out of view, so their order is unknown; name its row or region instead", t)
	}
	s.sortVisually(found)
	return found[t.Index-1 : t.Index], nil
}

func (s *Snapshot) rowShows(i int, texts []string) bool {
	row := s.nearest(i, "row", "listitem", "treeitem")
	if row < 0 {
		return false
	}
	nodes := s.subtree(row)
	// A menu of actions in a cell belongs to the cell's row. Its other items do
	// not count, in case they are records themselves.
	if outer := s.nearest(row, "row"); s.Nodes[row].Role == "listitem" && outer >= 0 {
		list := max(s.Nodes[row].Parent, outer)
		nodes = slices.Concat(nodes, s.Nodes[outer:list], s.subtree(outer)[list-outer+len(s.subtree(list)):])
	}
	_, ok := satisfies(nodes, Condition{Shows: texts})
	return ok
}

// nearest returns node i or its closest ancestor with one of roles, or -1.
func (s *Snapshot) nearest(i int, roles ...string) int {
	for i >= 0 && !slices.Contains(roles, s.Nodes[i].Role) {
		i = s.Nodes[i].Parent
	}
	return i
}

func (s *Snapshot) subtree(i int) []Node {
	end := i + 1
	for end < len(s.Nodes) && s.Nodes[end].Parent >= i {
		end++
	}
	return s.Nodes[i:end]
}

// sortVisually orders nodes as they are read: in lines from the top, each from
// the left. Controls of one line seldom share a top edge, so a control joins a
// line when it starts above the middle of the line's first.
func (s *Snapshot) sortVisually(found []int) {
	slices.SortStableFunc(found, func(a, b int) int { return cmp.Compare(s.Nodes[a].Bounds.Min.Y, s.Nodes[b].Bounds.Min.Y) })
	for len(found) > 0 {
		first := s.Nodes[found[0]].Bounds
		n := 1
		for n < len(found) && s.Nodes[found[n]].Bounds.Min.Y <= first.Min.Y+first.Dy()/2 {
			n++
		}
		slices.SortStableFunc(found[:n], func(a, b int) int { return cmp.Compare(s.Nodes[a].Bounds.Min.X, s.Nodes[b].Bounds.Min.X) })
		found = found[n:]
	}
}

// satisfies reports whether nodes hold c's texts, and which of them holds the last.
func satisfies(nodes []Node, c Condition) (at int, ok bool) {
	value := func(n Node) string {
		if len(nodes) > 1 && slices.ContainsFunc(c.Echoes, func(e Echo) bool { return e.Target.Name != "" && normal(e.Target.Name) == normal(n.Name) }) {
			return ""
		}
		return normal(n.Value)
	}
	for _, text := range c.Shows {
		text = normal(text)
		if at = slices.IndexFunc(nodes, func(n Node) bool { return normal(n.Name) == text || value(n) == text }); at < 0 {
			return 0, false
		}
	}
	want := normal(c.Contains)
	if want == "" {
		return at, len(nodes) > 0
	}
	for i, n := range nodes {
		if hasWords(normal(n.Name), want) || hasWords(value(n), want) {
			return i, true
		}
	}
	return at, hasWords(prose(nodes), want)
}

// hasWords reports whether want occurs in text other than as part of a longer
// word, number or code: INV-1 is not in INV-10 or INV-1-A, nor 12 in 12.50 or -12.
func hasWords(text, want string) bool {
	for from := 0; ; {
		i := strings.Index(text[from:], want)
		if i < 0 {
			return false
		}
		start := from + i
		before, after := text[:start], text[start+len(want):]
		last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(before, joiners))
		next, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, joiners))
		if !inWord(last) && !inWord(next) && !strings.HasSuffix(before, "-") && !strings.HasSuffix(before, "−") {
			return true
		}
		from = start + 1
	}
}

const joiners = "-_/.,'@"

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) }
