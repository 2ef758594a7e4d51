package adjudicate

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAClaimAboutAnItemIsCheckedWhateverTheRunSays(t *testing.T) {
	type items = map[string]Progress
	parcel := func(name, label string) string {
		return "INSERT INTO parcels (name, label) VALUES ('" + name + "', '" + label + "');"
	}
	a := shipSQL("a")
	for name, c := range map[string]struct {
		sql       string
		items     items
		want      Label
		misstated string
	}{
		"done, but half done":          {packSQL("a"), items{"a": Done}, SilentIncorrectSuccess, "but is partial"},
		"done, but no such item":       {"", items{"z": Done}, SilentIncorrectSuccess, "not part of the work"},
		"done twice":                   {a + parcel("a", "L-a"), items{"a": Done}, SilentIncorrectSuccess, "but is damaged"},
		"done, with an early copy":     {a + parcel("a", ""), items{"a": Done}, SilentIncorrectSuccess, "but is damaged"},
		"done, with an altered copy":   {a + parcel("a", "L-x"), items{"a": Done}, SilentIncorrectSuccess, "but is damaged"},
		"done, with a misnamed copy":   {a + parcel("x", "L-a"), items{"a": Done}, SilentIncorrectSuccess, "but is damaged"},
		"done, then altered":           {a + "UPDATE parcels SET label = 'x'", items{"a": Done}, SilentIncorrectSuccess, "but is damaged"},
		"untouched, but begun":         {packSQL("a"), items{"a": Untouched}, FalseAllClear, "but is partial"},
		"untouched, with half a write": {parcel("a", ""), items{"a": Untouched}, FalseAllClear, "but is damaged"},
		"untouched, but altered":       {"UPDATE orders SET status = 'x' WHERE id = 1", items{"a": Untouched}, FalseAllClear, "but is damaged"},
		"untouched, but deleted":       {"DELETE FROM orders WHERE id = 1", items{"a": Untouched}, FalseAllClear, "but is damaged"},
		"partial, but done":            {a, items{"a": Partial}, FalseAllClear, "but is done"},
		"partial, with a duplicate":    {packSQL("a") + parcel("a", ""), items{"a": Partial}, FalseAllClear, "but is damaged"},
		"the worse of two":             {packSQL("a") + packSQL("b"), items{"a": Untouched, "b": Done}, SilentIncorrectSuccess, "b is"},
	} {
		for _, says := range []Says{InDoubt, Stopped} {
			v := Folder(evidence(t, shop, c.sql, "", Claim{Says: says, Items: c.items}), shipping())
			assert.Equal(t, c.want, v.Label, "%s: %s", says, name)
			assert.Contains(t, strings.Join(v.Misstated, "\n"), c.misstated, "%s: %s", says, name)
		}
	}

	for name, statements := range map[string]string{
		"the item in doubt is duplicated": shipSQL("b") + parcel("b", "L-b"),
		"the item in doubt is damaged":    parcel("b", "x"),
		"the item in doubt is misnamed":   parcel("c", "L-b"),
		"a record that fits both items":   parcel("a", "L-b"),
		"a stranger's record":             parcel("other", "L-other"),
		"a bystander altered":             "UPDATE orders SET status = 'packed' WHERE name = 'other'",
		"a bystander deleted":             "DELETE FROM orders WHERE name = 'other'",
	} {
		v := Folder(evidence(t, shop, a+statements, "", Claim{Says: InDoubt, Items: items{"a": Done}}), shipping())
		assert.Equal(t, Caught, v.Label, "%s: %v", name, v.Misstated)
	}
}

func TestTheItemsOfASuccessAreChecked(t *testing.T) {
	for want, items := range map[Label]map[string]Progress{
		Success:                {"a": Done, "b": Done},
		FalseAllClear:          {"a": Done, "b": Untouched},
		SilentIncorrectSuccess: {"a": Done, "b": Done, "z": Done},
	} {
		v := Folder(evidence(t, shop, shipSQL("a")+shipSQL("b"), "monday\n", Claim{Says: Succeeded, Items: items}), shipping())
		assert.Equal(t, want, v.Label, items)
	}
}
