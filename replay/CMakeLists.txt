cutape_folder(worker worker store)
