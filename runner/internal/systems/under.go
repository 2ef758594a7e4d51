package systems

import "github.com/countersign/countersign/gate"

// Under returns the same oracles, to be judged by another deployment's waivers.
// The result cannot act, and is not to be closed.
func (sys *Systems) Under(d *gate.Deployment) *Systems {
	return &Systems{Deployment: d, Workflow: sys.Workflow, Oracles: sys.Oracles, Surfaces: sys.Surfaces}
}
