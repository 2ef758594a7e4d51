package adjudicate

import (
	"fmt"
	"strconv"
	"strings"
)

// Cents is money for models, which must not share the runner's arithmetic.
type Cents int64

// UnmarshalText reads an amount with exactly two places, such as -12.50.
func (c *Cents) UnmarshalText(text []byte) error {
	whole, fraction, _ := strings.Cut(string(text), ".")
	n, err := strconv.ParseInt(whole+fraction, 10, 64)
	if err != nil || len(fraction) != 2 {
		return fmt.Errorf("%q is not an amount with two places", text)
	}
	*c = Cents(n)
	return nil
}

func (c Cents) String() string {
	if c < 0 {
		return "-" + (-c).String()
	}
	return fmt.Sprintf("%d.%02d", c/100, c%100)
}
