package intake

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"golang.org/x/net/html/charset"

	"github.com/countersign/countersign/internal/table"
)

const (
	maxXMLDepth    = 64
	maxXMLElements = 2_000_000
)

var errNotInvoice = errors.New("not a CII or UBL invoice or credit note")

// An element is XML without its namespaces, which differ between versions of
// the standards more than the names do. A nil element is empty.
type element struct {
	name       string
	attributes []xml.Attr
	content    []byte
	children   []*element
}

func isUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff"))
}

func isXML(data []byte) bool {
	if isUTF16(data) {
		data = data[2:]
	}
	return bytes.HasPrefix(bytes.TrimLeft(data, "\ufeff\x00 \t\r\n"), []byte("<"))
}

// parseXML never fetches or expands an entity: encoding/xml knows only the five built in.
func parseXML(data []byte) (*element, error) {
	transcode := func(label string, r io.Reader) (io.Reader, error) {
		// .NET declares UTF-16 for text that is then saved as UTF-8. Real UTF-16 does not get here.
		if strings.EqualFold(label, "utf-16") {
			return r, nil
		}
		return charset.NewReaderLabel(label, r)
	}
	if isUTF16(data) || bytes.HasPrefix(data, []byte("\ufeff")) {
		text, err := table.Decode(data, table.Format{})
		if err != nil {
			return nil, errors.New("its text is not in the encoding that its byte-order mark says")
		}
		data, transcode = []byte(text), func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	}
	decoder := xml.NewDecoder(bytes.NewReader(bytes.TrimRight(data, "\x00")))
	decoder.CharsetReader = transcode
	open := []*element{{}}
	for count := 0; len(open) <= maxXMLDepth && count <= maxXMLElements; {
		token, err := decoder.Token()
		top := open[len(open)-1]
		if errors.Is(err, io.EOF) && len(top.children) == 1 {
			return top.children[0], nil
		}
		if errors.Is(err, io.EOF) {
			err = errors.New("it must have exactly one root element")
		}
		if err != nil {
			return nil, err
		}
		switch t := token.(type) {
		case xml.StartElement:
			e := &element{name: t.Name.Local, attributes: t.Attr}
			top.children, open, count = append(top.children, e), append(open, e), count+1
		case xml.CharData:
			if len(top.children) == 0 {
				top.content = append(top.content, t...)
			}
		case xml.EndElement:
			open = open[:len(open)-1]
		}
	}
	return nil, fmt.Errorf("it passes the limit of %d elements or %d levels of nesting", maxXMLElements, maxXMLDepth)
}

// all returns the elements at a path such as "Party/Name". A step may offer
// several names, as in "Buyer|Customer".
func (e *element) all(path string) []*element {
	if e == nil {
		return nil
	}
	step, rest, deeper := strings.Cut(path, "/")
	names := strings.Split(step, "|")
	var found []*element
	for _, child := range e.children {
		switch {
		case !slices.Contains(names, child.name):
		case deeper:
			found = append(found, child.all(rest)...)
		default:
			found = append(found, child)
		}
	}
	return found
}

func (e *element) first(path string) *element {
	if found := e.all(path); len(found) > 0 {
		return found[0]
	}
	return nil
}

// text returns the first text at any of the paths, or the element's own.
func (e *element) text(paths ...string) string {
	if e != nil && len(paths) == 0 {
		return strings.Join(strings.FieldsFunc(string(e.content), func(r rune) bool { return strings.ContainsRune(" \t\r\n", r) }), " ")
	}
	for _, path := range paths {
		for _, found := range e.all(path) {
			if text := found.text(); text != "" {
				return text
			}
		}
	}
	return ""
}

func (e *element) attribute(name string) string {
	for i := 0; e != nil && i < len(e.attributes); i++ {
		if e.attributes[i].Name.Local == name {
			return strings.TrimSpace(e.attributes[i].Value)
		}
	}
	return ""
}

func readXML(data []byte) (Item, error) {
	root, err := parseXML(data)
	if err != nil {
		return Item{}, fmt.Errorf("it is %w, or its XML is malformed (%w); ask the vendor for it again", errNotInvoice, err)
	}
	if inner := root.all("Invoice|CreditNote|CrossIndustryInvoice"); root.name == "StandardBusinessDocument" && len(inner) == 1 {
		root = inner[0]
	}
	var x xmlInvoice
	switch {
	case slices.Contains([]string{"CrossIndustryInvoice", "CrossIndustryDocument", "Invoice"}, root.name) && root.first(ciiHeader) != nil:
		x.readCII(root)
	case slices.Contains([]string{"Invoice", "CreditNote", "SelfBilledInvoice", "SelfBilledCreditNote"}, root.name) && root.first("AccountingSupplierParty") != nil:
		x.readUBL(root)
	default:
		return Item{}, unsupportedXML(root.name)
	}
	if x.other != "" {
		return Item{}, fmt.Errorf("it is %s, and no invoice to pay; ask the vendor for the invoice", x.other)
	}
	if x.err != nil {
		return Item{}, fmt.Errorf("%w; ask the vendor for a corrected invoice", x.err)
	}
	if x.totals.withheld.stated {
		x.note("withheld", money(x.totals.withheld.Decimal))
	}
	x.totals.exhaustive = true
	return x.totals.complete(x.item)
}

// An xmlInvoice is what has been read of either syntax, and the first fault in it.
type xmlInvoice struct {
	item   Item
	totals totals
	// other is what the document is, if it is neither an invoice nor a credit note.
	other string
	err   error
}

func (x *xmlInvoice) fail(format string, args ...any) {
	if x.err == nil {
		x.err = fmt.Errorf(format, args...)
	}
}

var (
	xmlDecimal = regexp.MustCompile(`^[+-]?(\d{1,30}(\.\d{0,30})?|\.\d{1,30})$`)
	xmlDate    = regexp.MustCompile(`^(\d{4})-?(\d\d)-?(\d\d)(\d{4}|\d{6}|[TZ+-].*)?$`)
)

func (x *xmlInvoice) inCurrency(e *element) bool {
	stated := e.attribute("currencyID")
	return stated == "" || stated == x.item.Currency
}

func (x *xmlInvoice) number(e *element) amount {
	text := e.text()
	if text == "" {
		return amount{}
	}
	if !xmlDecimal.MatchString(text) {
		x.fail("%s is %s, which is not a number", e.name, table.Quote(text))
		return amount{}
	}
	if !x.inCurrency(e) {
		x.fail("%s is in %s but the invoice is in %s", e.name, table.Quote(e.attribute("currencyID")), table.Quote(x.item.Currency))
	}
	return stated(decimal.RequireFromString(text))
}

// amount reads a value that may be stated once in each currency.
func (x *xmlInvoice) amount(parent *element, path string) amount {
	found := parent.all(path)
	if slices.ContainsFunc(found, x.inCurrency) {
		found = slices.DeleteFunc(found, func(e *element) bool { return !x.inCurrency(e) })
	}
	var a amount
	for _, e := range found {
		next := x.number(e)
		if a.stated && !a.Equal(next.Decimal) {
			x.fail("%s is stated twice, as %s and %s", e.name, money(a.Decimal), money(next.Decimal))
		}
		a = next
	}
	return a
}

func (x *xmlInvoice) date(name, text string) string {
	if text == "" {
		return ""
	}
	if m := xmlDate.FindStringSubmatch(text); m != nil {
		if t, err := time.Parse("20060102", m[1]+m[2]+m[3]); err == nil {
			return t.Format(time.DateOnly)
		}
	}
	x.fail("the %s %s is not a date", name, table.Quote(text))
	return ""
}

// classify takes the document's type from UNTDID 1001. Type 389, self-billed,
// is an invoice, although German calls it Gutschrift as it does a credit note.
func (x *xmlInvoice) classify(typeCode, paymentMeans string) {
	x.item.Kind, x.item.Extra = Invoice, map[string]string{"type_code": typeCode, "payment_means": paymentMeans}
	x.other = notPayable(typeCode)
	if slices.Contains(strings.Fields("81 83 261 262 296 308 381 396 420 458 502 503 532"), typeCode) {
		x.item.Kind = CreditNote
	}
}

// adjust notes an allowance or a charge on the whole document.
func (x *xmlInvoice) adjust(chargeIndicator string, a amount) {
	if strings.EqualFold(chargeIndicator, "true") || chargeIndicator == "1" {
		x.totals.eachCharge = x.totals.eachCharge.plus(a)
	} else {
		x.totals.eachAllowance = x.totals.eachAllowance.plus(a)
		x.totals.eachAllowanceUnsigned = x.totals.eachAllowanceUnsigned.plus(amount{a.Abs(), a.stated})
	}
	x.totals.adjustmentCount++
}
