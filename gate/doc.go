// Package gate decides what may run. It holds the workflow and deployment
// formats, sealing, authorizations and admission, and touches no other system.
//
// An author calls [Seal]. An approver calls [Authorize] on a [Request]. A
// runner calls [OpenBundle], [LoadDeployment] and [Admit].
package gate
