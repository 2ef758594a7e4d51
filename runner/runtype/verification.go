package runtype

// A Verification says what was found to be true of a run's folder.
type Verification struct {
	Format    int     `json:"format"`
	Verified  bool    `json:"verified"`
	Run       string  `json:"run"`
	Outcome   Outcome `json:"outcome"`
	Records   int     `json:"records"`
	Files     int     `json:"files"`
	Decisions int     `json:"decisions"`
	// Unchecked says what rests on the runner's word alone, and how to check it.
	Unchecked []string `json:"unchecked"`
}
