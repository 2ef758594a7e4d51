package evidence

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/internal/agefile"
	"github.com/countersign/countersign/runner/internal/healpatch"
	"github.com/countersign/countersign/runner/internal/journal"
	"github.com/countersign/countersign/runner/internal/site"
)

// putHeals writes the heals folder from the files that are there already.
// Evidence that is encrypted or masked gets none: the patch would show in the
// clear what the rest hides.
func (f folder) putHeals(delivered []*journal.Entry, outcome journal.Outcome) error {
	var heals []healpatch.Heal
	for _, e := range delivered {
		var values journal.Values
		if err := json.Unmarshal(e.Values, &values); err != nil {
			return err
		}
		for _, heal := range values.Heals {
			for _, image := range e.Images {
				if _, after := heal.Images(); image.Name == after {
					file, err := os.ReadFile(filepath.Join(f.dir, image.File()))
					if err != nil {
						return err
					}
					heals = append(heals, healpatch.Heal{Heal: heal, PNG: file})
				}
			}
		}
	}
	if len(heals) == 0 {
		return nil
	}
	sealed, err := os.ReadFile(filepath.Join(f.dir, site.BundleBlob))
	if err != nil || agefile.Is(sealed) {
		return err
	}
	bundle, err := gate.OpenBundle(sealed)
	if err != nil {
		return err
	}
	for name, data := range healpatch.Review(bundle.Workflow(), heals, string(outcome)) {
		if err := f.put("heals/"+name, data); err != nil {
			return err
		}
	}
	return nil
}

// mayHoldHeals spares most entries the decoding of their values.
func mayHoldHeals(e *journal.Entry) bool {
	return len(e.Images) > 0 && bytes.Contains(e.Values, []byte(`"heals"`))
}
