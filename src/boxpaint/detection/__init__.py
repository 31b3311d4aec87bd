"""Object detectors, and the scores that compare their detections with a layout."""
