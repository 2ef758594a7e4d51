package browser

import (
	"image"
	"image/color"
	"net/http"
	"slices"

	"github.com/countersign/countersign/actuate/gui"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/benchmark/conform"
)

// patch captures the page and returns the box around its pure green pixels.
func (p target) patch() (box image.Rectangle) {
	shot, err := p.t.Capture(p)
	p.t.Must(err)
	const step = 4
	for y := 0; y < shot.Bounds().Dy(); y += step {
		for x := 0; x < shot.Bounds().Dx(); x += step {
			if c := color.RGBAModel.Convert(shot.At(x, y)).(color.RGBA); c.G > 240 && c.R < 16 && c.B < 16 {
				box = box.Union(image.Rect(x, y, x+step, y+step))
			}
		}
	}
	return box
}

func (r *rig) covered(t *conform.Trial) {
	p := r.open(t, `<div id=box style="position:fixed;left:40px;top:40px;width:80px;height:80px"></div>`)
	r.open(t, `<body style="background:red">`)
	p.ask(`box.style.background = "lime"`)
	t.Equal("what the page drew after another opened over it", p.patch(), image.Rect(40, 40, 120, 120))
}

func (r *rig) accelerated(t *conform.Trial) {
	p := r.open(t, `<video id=film muted autoplay style="position:fixed;left:40px;top:40px" width=160 height=80></video><script>
		const source = Object.assign(document.createElement("canvas"), {width: 160, height: 80}), pen = source.getContext("2d");
		pen.fillStyle = "lime";
		setInterval(() => pen.fillRect(0, 0, 160, 80), 50);
		film.srcObject = source.captureStream();
		film.requestVideoFrameCallback(() => log.push("frame"));
		</script>`)
	r.open(t, `<body style="background:red">`)
	t.Eventually("the video plays", func() any { return p.ask("log") }, "frame")
	t.Equal("the video's pixels", p.patch(), image.Rect(40, 40, 200, 120))
}

func (r *rig) scaling(t *conform.Trial) {
	buttons, _ := numbered(9)
	for _, scale := range []float64{1, 2} {
		p := r.openWith(t, gui.PageOptions{Scale: scale}, `<div style="margin:150px 200px">`+buttons+`</div>`, http.NewServeMux())
		t.Act(p, clickAt(conform.Middle(p.find("button", "7").Bounds)))
		p.logged("7")
	}
}

func (r *rig) canvas(t *conform.Trial) {
	p := r.open(t, `<canvas id=board aria-label=Board width=400 height=200></canvas><script>
		const pen = board.getContext("2d");
		pen.fillText("Not a control", 20, 20);
		pen.fillStyle = "lime";
		pen.rect(300, 120, 40, 40);
		pen.fill();
		board.onclick = e => log.push(pen.isPointInPath(e.offsetX, e.offsetY));
		</script>`)
	nodes := t.Snapshot(p).Nodes
	board := slices.IndexFunc(nodes, func(n screen.Node) bool { return n.Name == "Board" })
	t.Equal("the canvas is in the tree", board >= 0, true)
	t.Equal("it has children", slices.ContainsFunc(nodes, func(n screen.Node) bool { return n.Parent == board }), false)
	t.Act(p, clickAt(conform.Middle(p.patch())))
	p.logged("true")
}
