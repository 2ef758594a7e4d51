package suite

import "fmt"

// ColleaguesRule is the narrowest foreign rule for a busy site. A document or a party is
// someone else's change if a person's stamp moved, and a line if its document's did.
func ColleaguesRule(documents, parties string) string {
	const stamped = "%[1]safter.edited_at != %[1]sbefore.edited_at && %[1]safter.edited_by != 'robot'"
	parentOf := func(side string) string {
		return fmt.Sprintf("related('%s', 'id', %s.document).exists(p, %s)", documents, side, fmt.Sprintf(stamped, "p."))
	}
	return fmt.Sprintf("surface == 'lines' ? (kind == 'insert' || %s) && (kind == 'delete' || %s) : surface in ['%s', '%s'] && %s",
		parentOf("before"), parentOf("after"), documents, parties, fmt.Sprintf(stamped, ""))
}

// BusyWaivers returns an oracle's settings for a busy site, in YAML's flow style.
func BusyWaivers(documents, parties string) string {
	return fmt.Sprintf("protect: [%s.iban], shared: [%s.synced_at], foreign: %q", parties, documents, ColleaguesRule(documents, parties))
}
