package clinic

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/image/draw"

	"github.com/countersign/countersign/benchmark/clinic/model"
)

// judgeScreen returns what a final screenshot fails to show. It reads the whole
// page with Tesseract's own layout analysis, and so shares nothing but the
// recogniser with the ladder whose work it judges.
func judgeScreen(ctx context.Context, shot []byte, t model.Task) (missing []string, err error) {
	page, err := enlarged(shot)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "tesseract", "stdin", "stdout", "--psm", "6", "--dpi", "200")
	cmd.Stdin, cmd.Env = bytes.NewReader(page), append(os.Environ(), "OMP_THREAD_LIMIT=1")
	text, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("reading the final screen with tesseract: %w", err)
	}
	squeeze := func(s string) string { return strings.ReplaceAll(s, " ", "") }
	lines := strings.Split(squeeze(string(text)), "\n")
	for _, want := range [][]string{{"Encounter saved"}, {t.Kind, t.Note}} {
		if !slices.ContainsFunc(lines, func(line string) bool {
			return !slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(line, squeeze(part)) })
		}) {
			missing = append(missing, fmt.Sprintf("no line of the final screen reads %q", want))
		}
	}
	return missing, nil
}

// enlarged returns a screenshot at twice its size and dark on light, as a PGM file.
func enlarged(shot []byte) ([]byte, error) {
	small, err := png.Decode(bytes.NewReader(shot))
	if err != nil {
		return nil, err
	}
	// The blank foot of the page would cost as much to read as the rest.
	used := small.Bounds()
	blank := func(y int) bool {
		for x := used.Min.X; x < used.Max.X; x += 2 {
			if small.At(x, y) != small.At(0, used.Max.Y-1) {
				return false
			}
		}
		return true
	}
	const margin = 16
	for used.Dy() > 2*margin && blank(used.Max.Y-margin) {
		used.Max.Y -= margin / 4
	}
	large := image.NewRGBA(image.Rectangle{Max: used.Size().Mul(2)})
	draw.ApproxBiLinear.Scale(large, large.Rect, small, used, draw.Src, nil)
	var invert byte
	if large.Pix[len(large.Pix)-3] < 128 {
		invert = 255
	}
	file := fmt.Appendf(nil, "P5 %d %d 255\n", large.Rect.Dx(), large.Rect.Dy())
	for green := 1; green < len(large.Pix); green += 4 {
		// Tints, such as a banner's, become white. Tesseract would take them for pictures.
		file = append(file, byte(min(255, int(large.Pix[green]^invert)*3/2)))
	}
	return file, nil
}
