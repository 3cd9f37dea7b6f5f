// Package ctl is the control protocol of an agentfs daemon: its wire types and a Go client.
//
// A daemon serves one overlay, as HTTP with JSON on two unix sockets. The agent socket offers the
// tools, status, diff, checkpoints and restore. The owner socket offers those and everything that
// reaches the workspace or the policy. `agentfs status --json` names both, and [Connect]
// finds the owner socket of a workspace's overlay.
//
// File names are bytes and JSON strings are not, so a name that is not UTF-8 also travels in
// base64. [Name] and [Selection] take care of that.
package ctl
