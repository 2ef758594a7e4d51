package table

import "fmt"

// Readings are the plain spellings of one text under two rival notations. One
// is empty where the text is not valid in that notation.
type Readings [2]string

// Valid reports whether the text can be read at all.
func (r Readings) Valid() bool { return r != Readings{} }

// A Notation decides between two rival notations for one column. The setting
// decides; without one, the values that are valid in only one of them do.
// Observe every value of the column, then Resolve each.
type Notation struct {
	setting string
	choices [2]string
	chosen  string
	// witnesses holds, for each notation, the first value valid in it alone.
	witnesses [2]string
}

// Numbers returns the notation of a column for [ReadNumber].
func (f Format) Numbers() Notation {
	return Notation{setting: f.Prefix + "decimal_mark", choices: [2]string{"point", "comma"}, chosen: f.DecimalMark}
}

// Dates returns the notation of a column for [ReadDate].
func (f Format) Dates() Notation {
	return Notation{setting: f.Prefix + "date_order", choices: [2]string{"dmy", "mdy"}, chosen: f.DateOrder}
}

// Observe takes one value of the column as evidence.
func (n *Notation) Observe(text string, r Readings) {
	for i := range r {
		if r[i] != "" && r[1-i] == "" && n.witnesses[i] == "" {
			n.witnesses[i] = text
		}
	}
}

// Resolve picks among the valid readings of text.
func (n *Notation) Resolve(text string, r Readings) (string, error) {
	if r[0] == r[1] {
		return r[0], nil
	}
	for i, choice := range n.choices {
		if n.chosen != choice {
			continue
		}
		if r[i] == "" {
			return "", fmt.Errorf("%s does not fit %s, which is %s; correct the value or the setting", Quote(text), n.setting, choice)
		}
		return r[i], nil
	}
	switch w := n.witnesses; {
	case w[0] != "" && w[1] != "":
		return "", fmt.Errorf("%s is among values in two notations, such as %s and %s; write them all one way, and set %s to %s or %s",
			Quote(text), Quote(w[0]), Quote(w[1]), n.setting, n.choices[0], n.choices[1])
	case r[1] == "" || w[0] != "" && r[0] != "":
		return r[0], nil
	case r[0] == "" || w[1] != "":
		return r[1], nil
	}
	return "", fmt.Errorf("%s could be %s or %s; set %s to %s for the first or %s for the second",
		Quote(text), r[0], r[1], n.setting, n.choices[0], n.choices[1])
}

// Currencies checks that the amounts of one column are in one currency.
type Currencies struct {
	// Declared is the ISO 4217 code that every sign must fit, if there is one.
	Declared string
	first    string
}

// Check takes the sign of the column's next amount.
func (c *Currencies) Check(sign string) error {
	switch {
	case sign == "":
	case c.Declared != "":
		if !StandsFor(sign, c.Declared) {
			return fmt.Errorf("the amount is in %s but the field's currency is %s; correct one of them", sign, c.Declared)
		}
	case c.first == "":
		c.first = sign
	case !SameCurrency(c.first, sign):
		return fmt.Errorf("the column mixes the currencies %s and %s; split the file by currency, or move the currency to a column of its own", c.first, sign)
	}
	return nil
}
