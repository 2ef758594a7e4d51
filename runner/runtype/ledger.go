package runtype

import "time"

// A Ledger describes an export of a store's ledger.
type Ledger struct {
	Format  int   `json:"format"`
	Entries int64 `json:"entries"`
	// Runs counts those admitted and those refused.
	Runs int `json:"runs"`
	// Checkpoint is the signed note that pins all the entries.
	Checkpoint string `json:"checkpoint"`
}

// An Inclusion says that a run is in a ledger.
type Inclusion struct {
	// Entries and Runs count all that the ledger has.
	Entries int64 `json:"entries"`
	Runs    int   `json:"runs"`
	// Checkpoints counts the earlier ones that the ledger extends, the receipt's own included.
	Checkpoints int `json:"checkpoints"`
	// Proven is the last entry that a checkpoint of the reviewer's pins, and ProvenUntil its time. Later runs may have vanished.
	Proven      int64     `json:"proven"`
	ProvenUntil time.Time `json:"proven_until,omitzero"`
	// Later counts the run's entries that came after its folder was written.
	Later int `json:"later"`
	// Migrated is set if the run began before the store had a ledger.
	Migrated bool `json:"migrated"`
}
