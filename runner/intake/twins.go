package intake

import (
	"reflect"
	"slices"
)

// attachments holds what was found in one mail, not counting mail that is forwarded in it.
type attachments struct {
	// names counts the attachments by name.
	names map[string]int
	// pdfs and xmls are positions among the reader's items.
	pdfs, xmls []int
}

// dropTwins leaves one item of an invoice that a mail has both as a PDF and as
// XML. If the two differ, both stay, and the worklist refuses their common key.
func (r *reader) dropTwins(found *attachments) {
	var dropped []int
	for _, x := range found.xmls {
		for _, p := range found.pdfs {
			fromPDF, fromXML := r.Items[p], r.Items[x]
			fromPDF.SHA256, fromPDF.Source = fromXML.SHA256, fromXML.Source
			if _, embedded := fromPDF.Extra["type_code"]; embedded && reflect.DeepEqual(fromPDF, fromXML) {
				dropped = append(dropped, x)
			} else if !embedded && shows(fromPDF, fromXML) {
				dropped = append(dropped, p)
			}
		}
	}
	slices.Sort(dropped)
	for _, at := range slices.Backward(slices.Compact(dropped)) {
		r.Items = slices.Delete(r.Items, at, at+1)
	}
}

// shows reports whether each standard value that a template read from a page is that of the XML.
func shows(page, xml Item) bool {
	stated := xml.standardFields()
	for name, value := range page.standardFields() {
		// A template may give the vendor a name of the user's own.
		if name != "vendor" && *value != "" && *value != *stated[name] {
			return false
		}
	}
	return true
}
