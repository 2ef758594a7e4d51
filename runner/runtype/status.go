package runtype

import "time"

// A Summary is one run in the list of runs.
type Summary struct {
	Run      string `json:"run"`
	Workflow string `json:"workflow"`
	// Outcome is what the run would end in if its journal went no further.
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason"`
	// State is ended, live, submitted (to workers) or dead.
	State   string    `json:"state"`
	Started time.Time `json:"started"`
	Updated time.Time `json:"updated"`
	Items   int       `json:"items"`
	// Finished counts the items that reached their last step.
	Finished int `json:"finished"`
	Doubts   int `json:"doubts"`
	// Decisions counts the approvers' rulings that the outcome rests on.
	Decisions int `json:"decisions"`
	// Amendments counts the signed changes to the run's waivers, time-outs and addresses.
	Amendments int `json:"amendments,omitempty"`
}

// A Status is how far a run has come.
type Status struct {
	Format   int    `json:"format"`
	Run      string `json:"run"`
	Workflow string `json:"workflow"`
	// State is submitted (to workers), live, ended or dead.
	State string `json:"state"`
	// Outcome and Reason are empty while the run goes on.
	Outcome Outcome `json:"outcome,omitempty"`
	Reason  string  `json:"reason,omitempty"`
	// Stopping says why no further item will start, if that is so: doubt, cancel or halt.
	Stopping Cause     `json:"stopping,omitempty"`
	Updated  time.Time `json:"updated"`

	Items    int        `json:"items"`
	Waiting  int        `json:"waiting"`
	Running  []Underway `json:"running"`
	Finished int        `json:"finished"`
	Stopped  int        `json:"stopped"`
	// Writes counts dispatches, and Workers the worker processes that have joined.
	Writes  int `json:"writes"`
	Workers int `json:"workers"`
}

// Underway is an item, and the process that last started it.
type Underway struct {
	Key  string `json:"key"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

// Over reports whether nothing more will happen without a resume.
func (s Status) Over() bool { return s.Outcome != "" }
