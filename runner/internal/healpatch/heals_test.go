package healpatch_test

import (
	"image"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/actuate"
	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/testenv"
	"github.com/countersign/countersign/runner/internal/healpatch"
)

const opening = `countersign: 1
name: pay
items: {key: [id], fields: {id: text}}
steps:
  - id: pay
    gui:
      target: app
      do:
        # look: {image: assets/pay.png}
`

func TestPatchAppliesToLooksInEitherStyle(t *testing.T) {
	git := testenv.Program(t, "git")
	source := opening + `        - set_text:
            name: Amount
            look:
              image: assets/amount.png
              box: [1, 2, 3, 4]
          text: "1"
        - click: {name: "Pay", look: {image: assets/pay.png, text: "Pay ${item.id}"}} # the author's remark
`
	png := func(content string) []byte { return []byte("\x89PNG\x00\x00\x00\x00" + content) }
	dir, assets := t.TempDir(), map[string][]byte{"assets/amount.png": png("old amount"), "assets/pay.png": png("old pay")}
	require.NoError(t, os.Mkdir(filepath.Join(dir, "assets"), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "workflow.yaml"), []byte(source), 0o644))
	for name, data := range assets {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	workflow, err := gate.ParseWorkflow([]byte(source), assets)
	require.NoError(t, err)

	fresh := png(source) // long enough for several lines of the patch
	heal := func(asset, was, now string) healpatch.Heal {
		return healpatch.Heal{PNG: fresh, Heal: actuate.Heal{
			Asset: asset, Was: was, Now: now, Rung: "ocr", Box: image.Rect(5, 6, 15, 26), Landmarks: map[string]image.Rectangle{"Order A-77": {}},
		}}
	}
	files := healpatch.Review(workflow, []healpatch.Heal{heal("assets/amount.png", "Amount", "Sum"), heal("assets/pay.png", "Pay", "Pay now")}, "VERIFIED")
	assert.Equal(t, assets["assets/pay.png"], files["pay.before.png"])
	assert.Equal(t, fresh, files["pay.after.png"])
	assert.NotContains(t, string(files[healpatch.PatchFile]), "A-77")

	apply := exec.Command(git, "apply", "-")
	apply.Dir, apply.Stdin = dir, strings.NewReader(string(files[healpatch.PatchFile]))
	said, err := apply.CombinedOutput()
	require.NoError(t, err, string(said))
	patched, err := gate.LoadWorkflow(dir)
	require.NoError(t, err)
	assert.Equal(t, opening+`        - set_text:
            name: Sum
            look: {image: assets/amount.png, box: [5, 6, 10, 20]}
          text: "1"
        - click: {name: Pay now, look: {image: assets/pay.png, box: [5, 6, 10, 20], text: "Pay ${item.id}"}} # the author's remark
`, string(patched.Source()))
	asset, _ := patched.Asset("assets/pay.png")
	assert.Equal(t, fresh, asset)
}
