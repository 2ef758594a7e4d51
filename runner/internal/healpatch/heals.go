package healpatch

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/actuate/screen"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/flow"
)

// PatchFile is the name of the patch among the files that [Review] returns.
const PatchFile = "heals.patch"

const preamble = `These targets were found below their first rung, in a run that ended %s.
The sealed bundle is unchanged.

Compare each pair of images. To accept them all, run this in the workflow's folder,
and then seal and authorize it again:

    git apply --directory="$(git rev-parse --show-prefix 2>/dev/null)" PATH/TO/heals.patch

`

// A Heal comes with the target's new image.
type Heal struct {
	actuate.Heal
	PNG []byte
}

// Review returns the files of a heal's review, by name: a before and an after
// image of each target, and a patch that gives the workflow the new looks.
func Review(w *gate.Workflow, heals []Heal, outcome string) map[string][]byte {
	files, assets := map[string][]byte{}, map[string][]byte{}
	summary, source := fmt.Sprintf(preamble, outcome), string(w.Source())
	for _, h := range heals {
		asset := h.Asset
		old, sealed := w.Asset(asset)
		if !sealed || assets[asset] != nil { // a resume or another worker may have met it too
			continue
		}
		stem := strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(asset, "assets/"), path.Ext(asset)), "/", "-")
		files[stem+".before.png"], files[stem+".after.png"], assets[asset] = old, h.PNG, h.PNG
		// A target's row and name may hold the item's values, so it is known by its image.
		summary += fmt.Sprintf("* %s, found by %s: %s.before.png, %[3]s.after.png\n", flow.Comment(asset), h.Rung, flow.Comment(stem))
		source = healed(source, h)
	}
	patch := summary + "\n" + textDiff("workflow.yaml", string(w.Source()), source)
	for _, name := range slices.Sorted(maps.Keys(assets)) {
		old, _ := w.Asset(name)
		patch += binaryDiff(name, old, assets[name])
	}
	files[PatchFile] = []byte(patch)
	return files
}

var lookKey = regexp.MustCompile(`(?m)(?:^[ -]*|[{,]\s*)(look):[ \t]*`)

// healed rewrites each look that has a heal's image, and leaves every other
// byte of the author's file as it is.
func healed(source string, h Heal) string {
	for _, match := range slices.Backward(lookKey.FindAllStringSubmatchIndex(source, -1)) {
		key, start := match[2], match[1]
		lineStart := strings.LastIndex(source[:key], "\n") + 1
		if strings.HasPrefix(strings.TrimSpace(source[lineStart:key]), "#") {
			continue
		}
		end := valueEnd(source, start, key-lineStart)
		var written struct{ Image, Text string }
		if err := yaml.Unmarshal([]byte(source[start:end]), &written); err != nil || written.Image != h.Asset {
			continue
		}
		// Texts stay as the author wrote them; the heal has them with the item's values filled in.
		now := screen.Look{Asset: h.Asset, Box: h.Box}
		for _, text := range slices.Sorted(maps.Keys(h.Landmarks)) {
			if strings.Contains(source[start:end], text) {
				now.Landmarks = append(now.Landmarks, screen.Landmark{Text: text, Box: h.Landmarks[text]})
			}
		}
		before := source[:key]
		if h.Now != h.Was {
			before = renamed(before, h.Was, h.Now)
		}
		source = before + "look: " + withText(&now, written.Text) + source[end:]
	}
	return source
}

// valueEnd returns the end of the mapping that starts at start, under a key in a column.
func valueEnd(source string, start, column int) int {
	if !strings.HasPrefix(source[start:], "{") {
		end := start
		for line := range strings.Lines(source[start:]) {
			if end > start && len(line)-len(strings.TrimLeft(line, " ")) <= column {
				break
			}
			end += len(line)
		}
		return start + len(strings.TrimRight(source[start:end], "\r\n"))
	}
	depth, quote := 0, byte(0)
	for i := start; i < len(source); i++ {
		switch c := source[i]; {
		case quote == '"' && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case (c == '"' || c == '\'') && strings.ContainsRune(" {[,", rune(source[i-1])):
			quote = c
		case c == '{':
			depth++
		case c == '}':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return len(source)
}

// renamed changes the name that stands just before a look, if it is written out.
func renamed(before, was, now string) string {
	name := regexp.MustCompile(`name: ["']?` + regexp.QuoteMeta(was) + `["']?(,\s*|\r?\n(?:\s*(?:row|within|index): .*\n)*\s*)$`)
	match := name.FindStringSubmatchIndex(before)
	if match == nil || now == "" {
		return before
	}
	return before[:match[0]] + "name: " + flow.Text(escaped(now)) + before[match[2]:]
}
