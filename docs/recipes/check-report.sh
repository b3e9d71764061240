#!/bin/sh
# check-report.sh ALLOWED_SIGNERS SIGNER AUTHORITY_CERTIFICATE
# Checks the files of sign-report.sh, and prints their time. A line of ALLOWED_SIGNERS is a name and a public key.
set -eu
sha256sum --check manifest
ssh-keygen -Y verify -n tfhist -f "$1" -I "$2" -s manifest.sig < manifest
openssl ts -verify -data manifest.sig -in manifest.tsr -CAfile "$3"
openssl ts -reply -in manifest.tsr -text | grep 'Time stamp'
