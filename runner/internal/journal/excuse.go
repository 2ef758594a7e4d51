package journal

import "strings"

// Evidence is what shows that an excused change was not the run's.
type Evidence string

// The kinds of evidence, strongest first.
const (
	ByRun         Evidence = "run"         // another run's journal has the write
	ByTransaction Evidence = "transaction" // the database committed it apart from the run's writes
	ByStamp       Evidence = "stamp"       // the rule holds only because some columns moved
	ByRuleAlone   Evidence = "rule"        // nothing shows who made it
)

// The waivers that can excuse a change.
const (
	ForeignWaiver = "foreign"
	SharedWaiver  = "shared"
)

// An Excuse says why a change did not stop the run. It holds no value of a record.
type Excuse struct {
	// Waiver and Rule are the deployment's key and what it says. They are empty for another run's write.
	Waiver   string   `json:"waiver,omitempty"`
	Rule     string   `json:"rule,omitempty"`
	Evidence Evidence `json:"evidence"`
	// Run and Write name the other run's intent. Unconfirmed is set if that run had not seen it land.
	Run         string `json:"run,omitempty"`
	Write       int    `json:"write,omitempty"`
	Unconfirmed bool   `json:"unconfirmed,omitempty"`
	// Transactions are the database's own ids, and Stamps the columns, each after its surface.
	Transactions []string `json:"transactions,omitempty"`
	Stamps       []string `json:"stamps,omitempty"`
	// Idle is set if the run had no write under way.
	Idle bool `json:"idle,omitempty"`
}

// Shown returns the evidence. The first release journaled no excuse, and so none.
func (e *Excuse) Shown() Evidence {
	if e == nil {
		return ByRuleAlone
	}
	return e.Evidence
}

// Describe says in one sentence what is known of who made the change.
func (e *Excuse) Describe() string {
	var text string
	switch e.Shown() {
	case ByRun:
		if e.Unconfirmed {
			return "Run " + e.Run + " had sent a write with just this effect, and had not yet confirmed it."
		}
		return "Run " + e.Run + " wrote it, as its journal shows."
	case ByTransaction:
		text = "The database committed it apart from this run's writes (transaction " + strings.Join(e.Transactions, ", ") + ")"
	case ByStamp:
		text = "It came with a new stamp in " + strings.Join(e.Stamps, ", ")
	default:
		text = "Only a rule vouches for it: nothing shows who made it"
	}
	if e != nil && e.Idle {
		text += "; the run had no write under way"
	}
	return text + "."
}
