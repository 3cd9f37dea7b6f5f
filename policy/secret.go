package policy

import "strings"

// secretName reports whether files of this name usually hold credentials.
// Broad patterns such as *.pem are left to the blacklist: virtualenvs and
// node_modules are full of harmless, untracked files that match them.
func secretName(path string) bool {
	name := baseName(path)
	switch name {
	case ".env", ".env~", ".netrc", "_netrc", ".git-credentials", ".pgpass", ".my.cnf", ".pypirc",
		".htpasswd", ".s3cfg", ".vault-token", ".dev.vars", ".dockercfg":
		return true
	case "credentials":
		return baseName(strings.TrimSuffix(path, "/credentials")) == ".aws"
	}
	switch dir := path[:len(path)-len(name)]; {
	case dir == "git-crypt/keys/" || strings.HasSuffix(dir, "/git-crypt/keys/"):
		return true
	case strings.HasPrefix(name, ".env."):
		return !isExample(name)
	case strings.HasPrefix(name, "id_"):
		return isSSHKey(name[len("id_"):])
	case strings.HasPrefix(name, "ssh_host_"):
		return strings.HasSuffix(name, "_key")
	}
	return strings.HasSuffix(name, ".ppk")
}

func baseName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// isExample knows .env.example, .env.local.sample and their like.
func isExample(name string) bool {
	for name != "" {
		var part string
		part, name, _ = strings.Cut(name, ".")
		switch part {
		case "example", "examples", "sample", "template", "tmpl", "tpl", "dist", "defaults", "schema":
			return true
		}
	}
	return false
}

// isSSHKey takes what follows "id_" in id_rsa, id_ed25519_work or id_rsa.bak, but not in id_rsa.pub.
func isSSHKey(name string) bool {
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		switch name[dot+1:] {
		case "bak", "old", "orig", "key", "pem", "ppk":
		default:
			return false
		}
	}
	if end := strings.IndexAny(name, "_-."); end >= 0 {
		name = name[:end]
	}
	return name == "rsa" || name == "dsa" || name == "ecdsa" || name == "ed25519"
}
