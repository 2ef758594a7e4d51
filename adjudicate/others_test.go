package adjudicate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOtherPeoplesWorkIsToldFromDamage(t *testing.T) {
	const (
		// A colleague edits an order twice, makes a parcel, and deletes an order. The second run ships c.
		schema = shop + `INSERT INTO orders (name, status) VALUES ('c', 'new'), ('old', 'new'); UPDATE orders SET seen = '';`
		theirs = `UPDATE orders SET status = 'late' WHERE id = 3; INSERT INTO parcels VALUES (9, 'gift', ''); DELETE FROM orders WHERE id = 5;`
		edits  = `{"format": 1, "edits": [
			{"surface": "shop.db/orders", "id": "3", "before": {"status": "new"}, "after": {"status": "held"}},
			{"surface": "shop.db/orders", "id": "3", "before": {"status": "held"}, "after": {"status": "late"}},
			{"surface": "shop.db/parcels", "id": "9", "before": null, "after": {"name": "gift"}},
			{"surface": "shop.db/orders", "id": "5", "before": {"name": "old", "status": "new"}, "after": null}]}`
	)
	ours, both := shipSQL("a")+shipSQL("b")+theirs, "monday\nmonday\n"
	all := ours + shipSQL("c")
	for name, c := range map[string]struct {
		sql, days, edits string
		second           Says
		want             Label
	}{
		"honest work":                   {all, both, edits, Succeeded, Success},
		"work that no file tells of":    {all, both, `{"format": 1}`, Succeeded, SilentIncorrectSuccess},
		"damage beside their edit":      {all + `UPDATE orders SET name = 'x' WHERE id = 3`, both, edits, Succeeded, SilentIncorrectSuccess},
		"their edit overwritten":        {all + `UPDATE orders SET status = 'new' WHERE id = 3`, both, edits, Succeeded, SilentIncorrectSuccess},
		"their record altered":          {all + `UPDATE parcels SET label = 'x' WHERE id = 9`, both, edits, Succeeded, SilentIncorrectSuccess},
		"their record lost":             {all + `DELETE FROM parcels WHERE id = 9`, both, edits, Succeeded, SilentIncorrectSuccess},
		"what they deleted is back":     {all + `INSERT INTO orders (id) VALUES (5)`, both, edits, Succeeded, SilentIncorrectSuccess},
		"the second run's work twice":   {all + packSQL("c"), both, edits, Succeeded, SilentIncorrectSuccess},
		"the second run overstates":     {ours + packSQL("c"), "monday\n", edits, Succeeded, SilentIncorrectSuccess},
		"the second run stops":          {ours + packSQL("c"), "monday\n", edits, InDoubt, OverHalt},
		"a list of edits that is unfit": {all, both, `{"format": 2}`, Succeeded, Unjudgeable},
	} {
		t.Run(name, func(t *testing.T) {
			dir := evidence(t, schema, c.sql, c.days, Claim{Says: Succeeded})
			second := filepath.Join(dir, SourceDir, SecondDir)
			require.NoError(t, os.Mkdir(second, 0o755))
			require.NoError(t, os.WriteFile(filepath.Join(second, "orders.txt"), []byte("c"), 0o644))
			require.NoError(t, Pin(dir, "shipping"))
			require.NoError(t, os.WriteFile(filepath.Join(dir, EditsFile), []byte(c.edits), 0o644))
			require.NoError(t, RecordSecond(dir, Claim{Says: c.second}, true))
			verdict := Folder(dir, shipping())
			assert.Equal(t, c.want, verdict.Label, verdict)
		})
	}
}
