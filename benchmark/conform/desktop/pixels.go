//go:build linux

package desktop

import (
	"image"
	"slices"

	"github.com/countersign/countersign/actuate/desktop"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/benchmark/conform"
)

const red, green, blue = 0xff0000, 0x00ff00, 0x0000ff

// colours captures the target, and counts its pixels by colour.
func (w *target) colours() map[uint32]int {
	shot, err := w.t.Capture(w)
	w.t.Must(err)
	counts := map[uint32]int{}
	for pixel := range slices.Chunk(shot.(*image.RGBA).Pix, 4) {
		counts[uint32(pixel[0])<<16|uint32(pixel[1])<<8|uint32(pixel[2])]++
	}
	return counts
}

// cover puts a red window over a target, and makes sure that it hides it.
func (r *rig) cover(w *target) {
	r.launch(w.t, setting{kind: "canvas", colour: "red"})
	middle := *conform.Middle(r.window(w).bounds).Point
	w.t.Eventually("the colour that the person sees there", func() any { return r.person.see(w.t, middle) }, uint32(red))
}

func (r *rig) covered(t *conform.Trial) {
	w := r.launch(t, setting{kind: "form", colour: "blue"})
	r.cover(w)
	before := w.colours()
	t.Equal("pixels of the window above", before[red], 0)
	t.Equal("its own background shows", before[blue] > 10000, true)
	t.Do(w, conform.Click("Cover"))
	t.Eventually("what it draws while covered shows", func() any { return w.colours()[0x888888] > 5000 }, true)
}

func (r *rig) minimised(t *conform.Trial) {
	w, _ := r.open(t, setting{kind: "form"})
	t.Keep(w)
	r.person.minimise(t, w.title)
	_, err := w.Capture(t.Context())
	t.Equal("the answer to a capture", screen.CodeOf(err), screen.NoImage)
	t.Do(w, conform.Click("One")) // it can still be driven
	w.logged("click", "One")
}

func (r *rig) accelerated(t *conform.Trial) {
	w := r.launch(t, setting{kind: "gl"})
	w.colours() // waits until it has painted
	if len(w.events("number")) == 0 {
		t.Skipf("the target got no OpenGL context; on Debian or Ubuntu: apt-get install libgl1-mesa-dri")
	}
	w.process.Kill()
	// This one is first captured when it is already covered.
	w = r.launch(t, setting{kind: "gl"})
	r.cover(w)
	counts := w.colours()
	t.Equal("pixels of the window above", counts[red], 0)
	area := w.find("canvas", "").Bounds.Size()
	t.Equal("pixels that OpenGL drew", counts[green], area.X*area.Y)
}

func (r *rig) scaling(t *conform.Trial) {
	for _, scale := range []string{"1", "2"} {
		w := r.launch(t, setting{kind: "grid", at: image.Pt(20, 20), env: []string{"GDK_SCALE=" + scale}})
		t.Equal("the window is drawn at "+scale+"×", r.window(w).bounds.Dx(), 480*int(scale[0]-'0'))
		w.clickByCoordinates("1", "5", "13", "21", "25")
	}
}

func (r *rig) twoMonitors(t *conform.Trial) {
	r.person.splitMonitors(t)
	w := r.launch(t, setting{kind: "grid", colour: "blue", at: image.Pt(monitorWidth+300, 200)})
	t.Equal("the window is on the second monitor", r.window(w).bounds.Min.X >= monitorWidth, true)
	w.clickByCoordinates("1", "5", "13", "21", "25")
	t.Equal("its background is in its capture", w.colours()[blue] > 10000, true)
}

func (r *rig) canvas(t *conform.Trial) {
	w, _ := r.open(t, setting{kind: "canvas"})
	nodes := t.Snapshot(w).Nodes
	board := slices.IndexFunc(nodes, func(n screen.Node) bool { return n.Role == "canvas" })
	t.Equal("the canvas is in the tree", board >= 0, true)
	t.Equal("it has children", slices.ContainsFunc(nodes, func(n screen.Node) bool { return n.Parent == board }), false)
	t.Act(w, clickAt(screen.Place{Point: new(nodes[board].Bounds.Min.Add(image.Pt(123, 45)))}))
	w.logged("press", "Canvas 1 1 123 45")
}

// mark acts on a target's button, and returns the marker that this shows.
func (r *rig) mark(w *target, button string) window {
	w.t.Do(w, conform.Click(button))
	markers := r.person.markers(w.t)
	w.t.Equal("a marker is shown", len(markers) == 1 && markers[0].viewable, true)
	w.t.Equal("it is around the button", r.place(w, "button", button).In(markers[0].bounds), true)
	return markers[0]
}

func (r *rig) overlayFlags(t *conform.Trial) {
	w, _ := r.open(t, setting{kind: "grid", options: desktop.Options{Marker: true}})
	before := r.person.witness()
	marker := r.mark(w, "13")
	t.Equal("the active window, focus and pointer", r.person.witness(), before)
	t.Equal("the marker is in the task list", slices.Contains(r.person.list("_NET_CLIENT_LIST"), marker.id), false)
	// Its frame lies over the next button, which the person clicks through it.
	r.person.click(t, image.Pt(marker.bounds.Max.X-1, conform.Middle(marker.bounds).Point.Y))
	w.logged("click", "13", "14")
}

func (r *rig) overlayCapture(t *conform.Trial) {
	w := r.launch(t, setting{kind: "grid", options: desktop.Options{Marker: true}})
	colour := r.person.see(t, r.mark(w, "13").bounds.Min)
	t.Equal("the person sees the marker", colour, uint32(0xff6a00))
	t.Equal("its pixels in a capture", w.colours()[colour], 0)
}
