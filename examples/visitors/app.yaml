apiVersion: apps.example.com/v1
kind: VisitorsApp
metadata:
  name: guestbook
spec:
  size: 2
  title: Who was here
