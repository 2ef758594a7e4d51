package gate

import (
	"regexp"
	"slices"
	"time"
	_ "time/tzdata" // Windows and small containers have no zones of their own

	"github.com/countersign/countersign/internal/suggest"
	"github.com/countersign/countersign/internal/table"
)

// worklist checks the settings that say how a file becomes items.
func (c *compiler) worklist() {
	w := c.workflow
	for _, f := range w.Items.Fields {
		c.source(f)
		c.plainSources(f.Fields)
	}
	c.plainSources(w.Params)

	at, format := w.Items.At, w.Items.Format
	if err := (table.Format{Encoding: format.Encoding, Prefix: "items.format."}).CheckEncoding(); err != nil {
		c.fail(at, "%v", err)
	}
	if _, err := regexp.Compile(format.SkipRows); err != nil {
		c.fail(at, "items.format.skip_rows is not a regular expression (%v); correct it", err)
	}
	if name, names := format.SkipWithout, w.Items.Fields.names(); name != "" && !slices.Contains(names, name) {
		c.fail(at, "items.format.skip_without is %q, which is not among the fields; %s", name, suggest.Instead(name, names))
	}
	if format.FooterRows < 0 {
		c.fail(at, "items.format.footer_rows is negative; give the number of rows after the last item")
	}
	if format.NoHeader && format.HeaderRow != 0 {
		c.fail(at, "items.format has both no_header and header_row; to leave out the first rows, keep only header_row")
	}
	// Local would make the items depend on the machine that reads them.
	if _, err := time.LoadLocation(format.TimeZone); format.TimeZone == "Local" || err != nil && format.TimeZone != "as_written" {
		c.fail(at, "items.format.time_zone is %q; give a zone such as Europe/Berlin or UTC, or as_written", format.TimeZone)
	}
}

// source checks where a field of an item gets its value.
func (c *compiler) source(f Field) {
	key := c.workflow.Items.Key
	switch sided := f.Debit != "" || f.Credit != "" || f.Sign != ""; {
	case sided && f.Type != Decimal:
		c.fail(f.At, "%s: only a decimal has debit, credit or sign", f.Name)
	case sided && (f.Debit == "" || f.Credit == "" || f.Debit == f.Credit):
		c.fail(f.At, "%s: give both debit and credit: the headers of two columns, or with sign its two marks", f.Name)
	case sided && f.Sign == "" && f.Column != "":
		c.fail(f.At, "%s: debit and credit take the place of column; remove it, or add sign if they are marks in a column", f.Name)
	case f.Occurrence && (f.Type != Integer || f.Column != "" || len(key) < 2 || !slices.Contains(key, f.Name)):
		c.fail(f.At, "%s: an occurrence is an integer without a column, in a key that has other fields too", f.Name)
	}
}

func (c *compiler) plainSources(fields Fields) {
	for _, f := range fields {
		if f.Debit != "" || f.Credit != "" || f.Sign != "" || f.Occurrence {
			c.fail(f.At, "%s: debit, credit, sign and occurrence are for an item's own fields; remove them here", f.Name)
		}
		c.plainSources(f.Fields)
	}
}

// checkFormat refuses the settings that only a worklist has.
func (o *Oracle) checkFormat() error {
	f := o.Format
	if f.NoHeader || f.FooterRows != 0 || f.SkipRows != "" || f.SkipWithout != "" || f.NoTotals || f.Minus != "" || f.TimeZone != "" {
		return o.At.Errorf("an oracle watches every row as it is written; in the format of %q keep only "+
			"encoding, delimiter, header_row, sheet, decimal_mark and date_order", o.Name)
	}
	if err := (table.Format{Encoding: f.Encoding, Prefix: "format."}).CheckEncoding(); err != nil {
		return o.At.Errorf("%v", err)
	}
	return nil
}
