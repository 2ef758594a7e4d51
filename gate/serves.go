package gate

import "fmt"

// Serves lists the oracles and targets that a workflow needs and the deployment
// lacks. It is the part of admission that applies before a workflow is sealed.
func (d *Deployment) Serves(w *Workflow) (problems []error) {
	Application{Bundle: &Bundle{workflow: w}, Deployment: d}.checkDeployment(func(format string, args ...any) {
		problems = append(problems, fmt.Errorf(format, args...))
	})
	return problems
}
