order: 80
description: The annotations of ingress-nginx, under nginx.ingress.kubernetes.io/.
needs: [base, ssl, ingress]
