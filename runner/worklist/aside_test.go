package worklist_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/countersign/countersign/gate"
	"github.com/countersign/countersign/runner/worklist"
)

func readSettingAside(t *testing.T, name, content string, spec gate.Items) (running, aside []string, err error) {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	list, err := worklist.LoadSettingAside(path, spec)
	for _, a := range list.SetAside {
		aside = append(aside, a.Name()+": "+a.Reason)
	}
	return column(list.Items, spec.Key[0]), aside, err
}

func TestUnreadableRowsAndTheirTwinsAreSetAside(t *testing.T) {
	running, aside, err := readSettingAside(t, "items.csv", "order_id,payer,amount,due\n"+
		"a,Ada,1.50,2026-04-13\nb,Bo,TBC,2026-04-13\nb\u200b,Bo,2.50,2026-04-13\n,Cy,3.50,2026-04-13\n"+
		"d,Di,4.50,2026-04-13\nd,Di,4.50,2026-04-13\ne,Ed,5.50,soon\nf,Fay,6.50,2026-04-13\n", payments())
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "f"}, running)
	const twin = " has the same key, and nothing says which is meant; remove one of them"
	assert.Equal(t, []string{
		"b (row 3): column amount cannot be read", "b\u200b (row 4): row 3" + twin, "row 5: column order_id cannot be read",
		"d (row 6): row 7" + twin, "d (row 7): row 6" + twin, "e (row 8): column due cannot be read",
	}, aside)
}

func TestASlippedRowTakesTheRowWithItsKeyAlong(t *testing.T) {
	running, aside, err := readSettingAside(t, "items.csv", "order_id,payer,amount,due\n"+
		"a,Ada,1.50,2026-04-13\nb,Acme, Inc.,2.50,2026-04-13\nb,Acme,2.50,2026-04-13\nc,Cy,3.25,2026-04-13\n", payments())
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "c"}, running)
	assert.Equal(t, []string{
		"row 3: the row cannot be split into its values", "b (row 4): row 3 cannot be read, and may have the same key; correct that row",
	}, aside)
}

func TestAnUnreadableEntrySetsItsWholeItemAside(t *testing.T) {
	lines := gate.Field{Name: "lines", Type: gate.List, Fields: gate.Fields{{Name: "net", Type: gate.Decimal}}}
	spec := gate.Items{Key: []string{"id"}, Fields: gate.Fields{{Name: "id", Type: gate.Text}, lines}}
	running, aside, err := readSettingAside(t, "items.json",
		`[{"id": "a", "lines": [{"net": 1}, {"net": "?"}]}, {"id": "b", "lines": [{"net": 2}]}]`, spec)
	require.NoError(t, err)
	assert.Equal(t, []string{"b"}, running)
	assert.Equal(t, []string{"a (item 1): lines entry 2, column net cannot be read"}, aside)
}

func TestDoubtAboutAColumnIsNotSetAside(t *testing.T) {
	for want, rows := range map[string]string{
		"two notations":        "a;Ada;1.50;2026-04-13\nb;Bo;2,50;2026-04-13\nc;Cy;3.000;2026-04-13\n",
		"mixes the currencies": "a;Ada;$1.50;2026-04-13\nb;Bo;€2.50;2026-04-13\n",
		// Only the row that is set aside shows the order of day and month.
		"could be": "a;Ada;TBC;13/04/2026\nb;Bo;2.50;03/04/2026\n",
	} {
		_, _, err := readSettingAside(t, "items.csv", "order_id;payer;amount;due\n"+rows, payments())
		assert.ErrorContains(t, err, want)
	}
}
