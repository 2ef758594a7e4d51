package gui

import (
	"image"
	"math"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/cdp"
)

// A layout is the answer to DOMSnapshot.captureSnapshot, less what is not needed.
// Its texts are indexes into Strings.
type layout struct {
	Documents []document `json:"documents"`
	Strings   []string   `json:"strings"`
	// where finds a node by its id.
	where map[cdp.BackendNodeID]position
}

type document struct {
	Title   int `json:"title"`
	FrameID int `json:"frameId"`
	Nodes   struct {
		Parent     []int               `json:"parentIndex"`
		Name       []int               `json:"nodeName"`
		ID         []cdp.BackendNodeID `json:"backendNodeId"`
		Attributes [][]int             `json:"attributes"`
		Content    sparse              `json:"contentDocumentIndex"`
		Value      sparse              `json:"inputValue"`
	} `json:"nodes"`
	Layout struct {
		Node   []int        `json:"nodeIndex"`
		Bounds [][4]float64 `json:"bounds"`
	} `json:"layout"`
	ScrollX float64 `json:"scrollOffsetX"`
	ScrollY float64 `json:"scrollOffsetY"`
}

// A sparse column has values for only a few nodes, listed in order.
type sparse struct {
	Index []int `json:"index"`
	Value []int `json:"value"`
}

func (s sparse) at(node int) int {
	if i, found := slices.BinarySearch(s.Index, node); found {
		return s.Value[i]
	}
	return -1
}

// A position is a node's place in a layout. Its box is -1 if it is not drawn.
type position struct{ document, node, box int }

// A point is in CSS pixels from the window's corner.
type point struct{ x, y float64 }

func (l *layout) index() {
	l.where = map[cdp.BackendNodeID]position{}
	for d, doc := range l.Documents {
		for n, id := range doc.Nodes.ID {
			l.where[id] = position{d, n, -1}
		}
		for box, n := range slices.Backward(doc.Layout.Node) {
			l.where[doc.Nodes.ID[n]] = position{d, n, box}
		}
	}
}

func (l *layout) text(i int) string {
	if i < 0 || i >= len(l.Strings) {
		return ""
	}
	return l.Strings[i]
}

func (l *layout) tag(at position) string {
	return strings.ToLower(l.text(l.Documents[at.document].Nodes.Name[at.node]))
}

func (l *layout) attribute(at position, name string) string {
	for pair := range slices.Chunk(l.Documents[at.document].Nodes.Attributes[at.node], 2) {
		if l.text(pair[0]) == name {
			return l.text(pair[1])
		}
	}
	return ""
}

// content returns the index of the document that a frame element holds, or -1.
func (l *layout) content(at position) int {
	return l.Documents[at.document].Nodes.Content.at(at.node)
}

// value returns the text in an input element.
func (l *layout) value(at position) string {
	return l.text(l.Documents[at.document].Nodes.Value.at(at.node))
}

// parent steps up the tree as it is drawn, through shadow roots.
func (l *layout) parent(at position) (position, bool) {
	nodes := l.Documents[at.document].Nodes
	up := nodes.Parent[at.node]
	if up < 0 {
		return at, false
	}
	return l.where[nodes.ID[up]], true
}

// unit is layout pixels per CSS pixel, which is not 1 on a dense display.
func (l *layout) unit(windowWidth float64) float64 {
	if boxes := l.Documents[0].Layout.Bounds; len(boxes) > 0 && boxes[0][2] > windowWidth*1.05 {
		return boxes[0][2] / windowWidth
	}
	return 1
}

// bounds returns a node's box in screen pixels, given its frame's corner.
func (l *layout) bounds(at position, corner point, unit, scale float64) image.Rectangle {
	if at.box < 0 {
		return image.Rectangle{}
	}
	doc := l.Documents[at.document]
	box := doc.Layout.Bounds[at.box]
	x, y := corner.x, corner.y
	if at.node != 0 { // the document's own box is its window, which does not scroll
		x, y = x+(box[0]-doc.ScrollX)/unit, y+(box[1]-doc.ScrollY)/unit
	}
	pixel := func(css float64) int { return int(math.Round(css * scale)) }
	return image.Rect(pixel(x), pixel(y), pixel(x+box[2]/unit), pixel(y+box[3]/unit))
}

// reaches reports whether a click on hit is a click on want: hit is want, a
// part of it other than a control of its own, or its label.
func (l *layout) reaches(hit, want position) bool {
	if l.tag(want) == "#text" {
		want, _ = l.parent(want)
	}
	for at, ok := hit, true; ok; at, ok = l.parent(at) {
		if at == want {
			return true
		}
		switch l.tag(at) {
		case "a", "button", "input", "select", "textarea":
			return false
		case "label":
			if id := l.attribute(at, "for"); id != "" {
				return id == l.attribute(want, "id")
			}
			if l.holds(at, want) {
				return true
			}
		}
	}
	return false
}

func (l *layout) holds(outer, inner position) bool {
	for at, ok := inner, true; ok; at, ok = l.parent(at) {
		if at == outer {
			return true
		}
	}
	return false
}
