package runtype

// LearnedWaivers is what other people and programs were seen to change while
// nothing was sent, and the waivers that would let a run go on beside them.
type LearnedWaivers struct {
	Format int `json:"format"`
	// Seconds is how long the watch lasted.
	Seconds float64 `json:"seconds"`
	// Changes counts those that the deployment neither ignores nor shares already.
	Changes   int              `json:"changes"`
	Proposals []ProposedWaiver `json:"proposals"`
	// Uncovered are the changes that would still stop a run.
	Uncovered []SeenChanges `json:"uncovered"`
	Notes     []string      `json:"notes"`
	// Deployment is the proposals as YAML, to merge into the deployment. It is empty if there are none.
	Deployment string `json:"deployment"`
}

// A ProposedWaiver is one entry of an oracle's list, or one alternative of its foreign rule.
type ProposedWaiver struct {
	Oracle string `json:"oracle"`
	// Kind is foreign, shared, ignore or protect.
	Kind string `json:"kind"`
	// What is the pattern or the condition.
	What string `json:"what"`
	// Changes counts those seen that it lets pass.
	Changes int `json:"changes"`
	// Evidence says why it is proposed, and Blinds what would then no longer stop a run.
	Evidence string `json:"evidence"`
	Blinds   string `json:"blinds"`
}

// SeenChanges are changes of one kind to one surface.
type SeenChanges struct {
	Surface string `json:"surface"`
	// Kind is insert, update or delete. Columns are those that the updates changed.
	Kind    string   `json:"kind"`
	Columns []string `json:"columns,omitempty"`
	Changes int      `json:"changes"`
	// Why says why no waiver is proposed for them.
	Why string `json:"why"`
}
