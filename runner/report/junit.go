package report

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/countersign/countersign/runner/internal/journal"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Time   string       `xml:"time,attr"`
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Skipped   int         `xml:"skipped,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Failure *junitMessage `xml:"failure"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Type    journal.Outcome `xml:"type,attr,omitempty"`
	Message string          `xml:"message,attr"`
	Text    string          `xml:",chardata"`
}

// add appends a case. Only VERIFIED passes, and any caveat is then in its output.
func (s *junitSuite) add(name string, outcome journal.Outcome, reason string, decided bool, notes ...string) {
	if outcome == journal.Verified && reason != "" && !slices.Contains(notes, sentence(reason)) {
		notes = append([]string{reason}, notes...)
	}
	c := junitCase{Name: legible(name), Class: s.Name}
	switch reason = legible(cmp.Or(reason, outcomeLabel(outcome))); outcome {
	case journal.Verified:
	case journal.NotStarted:
		c.Skipped = &junitMessage{Message: reason}
		s.Skipped++
	default:
		c.Failure = &junitMessage{outcome, reason, string(outcome) + ": " + reason}
		s.Failures++
	}
	if decided {
		notes = append([]string{"This outcome rests on a signed decision."}, notes...)
	}
	c.Output = legible(strings.Join(notes, "\n"))
	s.Tests++
	s.Cases = append(s.Cases, c)
}

func writeJUnit(w io.Writer, s source) error {
	r, err := s.load(nil)
	if err != nil {
		return err
	}
	workflow, began := legible(cmp.Or(r.result.Workflow, "countersign")), r.state.Began.UTC().Format("2006-01-02T15:04:05")
	// The run has a case of its own, because it can fail when no item does.
	whole, items := junitSuite{Name: workflow + ".run", Timestamp: began}, junitSuite{Name: workflow + ".items", Timestamp: began}
	notes := r.runNotes()
	for _, i := range firstRows(r.incidents) {
		notes = append(notes, i.String())
	}
	for _, c := range firstRows(r.excused) {
		notes = append(notes, c.String())
	}
	for _, warning := range r.state.Opening.Warnings {
		notes = append(notes, "Warning: "+warning)
	}
	whole.add("outcome", r.result.Outcome, r.result.Reason, len(r.decisions) > 0, notes...)
	for _, it := range r.items() {
		items.add(it.Key, it.Outcome, it.Why, it.Decided, it.Notes...)
	}
	for _, a := range r.asides() {
		items.add(a.Name(), journal.NotStarted, a.why(), false)
	}
	for _, done := range r.skipped() {
		items.add(done.Key, journal.NotStarted, skipWords(done), done.Decided)
	}
	report := junitReport{
		Name: workflow + " " + legible(r.result.Run), Suites: []junitSuite{whole, items},
		junitCounts: junitCounts{Tests: whole.Tests + items.Tests, Failures: whole.Failures + items.Failures},
		Time:        fmt.Sprintf("%.3f", max(r.state.Last.Sub(r.state.Began), 0).Seconds()),
	}
	data, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	}
	return err
}
