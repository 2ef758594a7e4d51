package screen_test

import (
	"image"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/countersign/countersign/actuate/screen"
)

// snapshot gives each node its index as a ref, unless it has one.
func snapshot(nodes ...screen.Node) *screen.Snapshot {
	for i := range nodes {
		if nodes[i].Ref == "" {
			nodes[i].Ref = screen.Ref(strconv.Itoa(i))
		}
	}
	return &screen.Snapshot{Nodes: nodes}
}

func TestResolve(t *testing.T) {
	at := func(x, y int) image.Rectangle { return image.Rect(x, y, x+40, y+20) }
	snap := snapshot(
		screen.Node{Parent: -1, Role: "document"},
		screen.Node{Parent: 0, Role: "row"},
		screen.Node{Parent: 1, Role: "text", Name: "Ann  Lee"},
		screen.Node{Parent: 1, Role: "text", Name: "INV-10"},
		screen.Node{Parent: 1, Role: "button", Name: "Pay", Bounds: at(0, 50)},
		screen.Node{Parent: 0, Role: "row"},
		screen.Node{Parent: 5, Role: "text", Name: "Ann Lee"},
		screen.Node{Parent: 5, Role: "text", Name: "INV-1"},
		screen.Node{Parent: 5, Role: "button", Name: "Pay", Bounds: at(90, 0)},
		screen.Node{Parent: 0, Role: "dialog", Name: "Sure?"},
		screen.Node{Parent: 9, Role: "button", Name: "Pay", Bounds: at(0, 3)},
		screen.Node{Parent: 10, Role: "text", Name: "Pay"},
	)
	for _, c := range []struct {
		target screen.Target
		ref    screen.Ref
		code   screen.Code
	}{
		{target: screen.Target{Role: "button", Name: "Pay"}, code: screen.Ambiguous},
		{target: screen.Target{Role: "button", Name: "pay"}, code: screen.NoMatch},
		{target: screen.Target{Role: "button", Row: []string{"Ann Lee"}}, code: screen.Ambiguous},
		{target: screen.Target{Role: "button", Row: []string{"Ann Lee", "INV-1"}}, ref: "8"},
		{target: screen.Target{Role: "button", Row: []string{"Ann"}}, code: screen.NoMatch},
		{target: screen.Target{Role: "button", Row: []string{""}}, code: screen.BadInput},
		{target: screen.Target{Name: "Pay", Within: &screen.Target{Role: "dialog"}}, ref: "10"},
		{target: screen.Target{Name: "Pay", Within: &screen.Target{Role: "row"}}, code: screen.Ambiguous},
		{target: screen.Target{Role: "button", Index: 1}, ref: "10"},
		{target: screen.Target{Role: "button", Index: 2}, ref: "8"},
		{target: screen.Target{Role: "button", Index: 3}, ref: "4"},
		{target: screen.Target{Role: "button", Index: 4}, code: screen.NoMatch},
	} {
		node, err := snap.Resolve(c.target)
		assert.Equal(t, c.code, screen.CodeOf(err), "%s", c.target)
		assert.Equal(t, c.ref, node.Ref, "%s", c.target)
	}

	snap.Capped = true
	_, err := snap.Resolve(screen.Target{Role: "dialog"})
	assert.Equal(t, screen.Ambiguous, screen.CodeOf(err), "the unread part may hold a namesake")
}

func TestContainsMatchesWholeWords(t *testing.T) {
	for _, c := range []struct {
		text, want string
		found      bool
	}{
		{"Saved INV-1.", "INV-1", true},
		{"INV-10, then INV-1", "INV-1", true},
		{"INV-10", "INV-1", false},
		{"INV-1-A", "INV-1", false},
		{"12.50", "12", false},
		{"1,012.50", "012.50", false},
		{"owes -12.50", "12.50", false},
		{"Unsaved", "saved", false},
	} {
		_, err := snapshot(screen.Node{Parent: -1, Role: "text", Name: c.text}).Check(t.Context(), screen.Condition{Contains: c.want})
		assert.Equal(t, c.found, err == nil, "%q in %q", c.want, c.text)
	}
}
